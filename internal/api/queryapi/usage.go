package queryapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/ledger"
)

// Usage is the answer to a usage query.
type Usage struct {
	Rows []UsageRow `json:"rows" nullable:"false"`
}

// A UsageRow is one group's usage in one window.
type UsageRow struct {
	Start time.Time         `json:"start"`
	End   time.Time         `json:"end"`
	Group map[string]string `json:"group" doc:"A value for each dimension of group_by."`
	Value string            `json:"value" doc:"An exact decimal."`
}

type usageQuery struct {
	Meter   string `query:"meter" default:"requests" doc:"requests (admitted), refused, cu (billed) or shadowed."`
	Account string `query:"account" doc:"Default: all accounts."`
	Span
	Window  string   `query:"window" doc:"minute, hour, day or month. Default: one row for each group."`
	GroupBy []string `query:"group_by,explode" doc:"Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit."`
	Filter  []string `query:"filter,explode" doc:"DIMENSION:VALUE. Repeat it to accept more values, or to narrow by more dimensions."`
}

func (p Part) mountUsage(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "get-usage", Method: http.MethodGet, Path: "/v1/usage", Tags: []string{"usage"},
		Summary: "Query one meter", Description: "Rows whose value is 0 are left out, but a query with no window and no group has its one row.",
	}, p.usage)
}

func (p Part) usage(ctx context.Context, in *usageQuery) (*api.Reply[Usage], error) {
	q := ledger.Query{Meter: in.Meter, Account: in.Account, Window: ledger.Window(in.Window), Filters: map[string][]string{}}
	var err error
	if q.From, q.To, q.Zone, err = in.resolve(p.account(ctx, in.Account), time.Now()); err != nil {
		return nil, err
	}
	q.GroupBy = strings.FieldsFunc(strings.Join(in.GroupBy, ","), func(r rune) bool { return r == ',' || r == ' ' })
	for _, filter := range in.Filter {
		dimension, value, ok := strings.Cut(filter, ":")
		if !ok {
			return nil, huma.Error422UnprocessableEntity("a filter is DIMENSION:VALUE, such as status:200")
		}
		q.Filters[dimension] = append(q.Filters[dimension], value)
	}
	rows, err := p.Ledger.Usage(ctx, q)
	if err != nil {
		return nil, ledgerError(err)
	}
	usage := Usage{Rows: make([]UsageRow, len(rows))}
	for i, r := range rows {
		usage.Rows[i] = UsageRow{r.Start, r.End, r.Group, r.Value.String()}
	}
	return api.ReplyWith(usage), nil
}
