package billingapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/export"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
)

// stallTimeout is how long a client may leave an export unread. It replaces the server's limit on a whole answer.
const stallTimeout = 5 * time.Minute

// Periods is what every export takes.
type Periods struct {
	Period  string `query:"period" doc:"The month that periods start in, as 2026-06. Default: each account's current period."`
	Format  string `query:"format" default:"csv" enum:"csv,jsonl,parquet"`
	Account string `query:"account" doc:"Default: all accounts."`
}

func (p Periods) common() Periods { return p }

func (p Periods) selection() billing.Selection {
	s := billing.Selection{Period: p.Period}
	if p.Account != "" {
		s.Accounts = []string{p.Account}
	}
	return s
}

type usageExport struct {
	Periods
	Window string `query:"window" enum:"day" doc:"Default: one row for each account and meter."`
}

type focusExport struct {
	Periods
	Provider string `query:"provider" default:"Weir" maxLength:"200" doc:"Your company's name."`
	Service  string `query:"service" default:"API" maxLength:"200" doc:"Your product's name."`
}

func (p Query) mountExports(a huma.API) {
	mountExport(a, "usage", "Export each account's use of each meter", func(ctx context.Context, in usageExport) (export.Table, error) {
		return export.Usage(p.Books.Quantities(ctx, in.selection(), ledger.Window(in.Window))), nil
	})
	mountExport(a, "statements", "Export the lines of statements", func(ctx context.Context, in Periods) (export.Table, error) {
		return export.Statements(p.Books.Statements(ctx, in.selection())), nil
	})
	mountExport(a, "focus", "Export statements as FOCUS 1.2", func(ctx context.Context, in focusExport) (export.Table, error) {
		return export.FOCUS(p.Books.Statements(ctx, in.selection()), in.Provider, in.Service), nil
	})
	mountExport(a, "quota", "Export the state of every quota", p.quotas)
}

// quotas gives an account's live counters if the period is its current one.
func (p Query) quotas(ctx context.Context, in Periods) (export.Table, error) {
	terms, err := p.Books.Terms(ctx) // This also brings the mirror up to date.
	now := p.Books.Now()
	unwanted := func(s quota.Standing) bool {
		a := terms.Account(s.Account)
		if a == nil || in.Account != "" && a.ID != in.Account {
			return true
		}
		calendar, err := billing.NewCalendar(a.History)
		return err != nil || !strings.HasPrefix(calendar.At(now).Name, in.Period)
	}
	return export.Quota(p.Books.EndedQuotas(ctx, in.selection()), func(yield func([]quota.Standing, error) bool) {
		p.Quotas.Quotas(ctx, now)(func(part []quota.Standing, err error) bool { return yield(slices.DeleteFunc(part, unwanted), err) })
	}), err
}

func mountExport[In interface{ common() Periods }](a huma.API, name, summary string, open func(context.Context, In) (export.Table, error)) {
	content := map[string]*huma.MediaType{}
	for _, mediaType := range export.MediaTypes {
		content[mediaType] = &huma.MediaType{}
	}
	huma.Register(a, huma.Operation{
		OperationID: "export-" + name, Method: http.MethodGet, Path: "/v1/exports/" + name, Tags: tags, Summary: summary,
		Responses: map[string]*huma.Response{"200": {Description: "The file. A failure midway breaks the connection.", Content: content}},
	}, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		f := (*in).common()
		if err := billing.CheckPeriod(f.Period); err != nil {
			return nil, status(err)
		}
		table, err := open(ctx, *in)
		if err != nil {
			return nil, status(err)
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			_, w := humago.Unwrap(c)
			d := &download{w: w, format: export.Format(f.Format), name: name + "-" + cmp.Or(f.Period, "current")}
			switch err := table.Write(d, d.format); {
			case err == nil:
				_, _ = d.Write(nil) // JSON Lines with no rows is empty.
			case !d.started:
				_ = huma.WriteErr(a, c, status(err).GetStatus(), err.Error())
			default:
				_ = http.NewResponseController(w).Flush()
				_, _ = a.Transform(c, "", status(err)) // This logs it.
				panic(http.ErrAbortHandler)
			}
		}}, nil
	})
}

// A download sends its headers with its first bytes, so that a failure before then can be a problem.
type download struct {
	w       http.ResponseWriter
	format  export.Format
	name    string
	started bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.started {
		d.started = true
		d.w.Header().Set("Content-Type", export.MediaTypes[d.format])
		d.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, d.name, d.format))
	}
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(stallTimeout))
	return d.w.Write(p)
}
