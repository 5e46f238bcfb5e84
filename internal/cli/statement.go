package cli

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/billing"
)

type statementCommand struct {
	Show  statementShow  `cmd:"" default:"withargs" help:"Show an account's statement. The word show may be left out."`
	Close statementClose `cmd:"" help:"Close an ended period now."`
}

type statementFlags struct {
	Account string `arg:"" help:"The account's id."`
	output
	client
}

type statementShow struct {
	statementFlags
	Period string `placeholder:"MONTH" help:"The month that the period starts in, as 2026-06 (default: the current period)."`
}

func (s *statementShow) Run(c *console) error { return s.run(c, http.MethodGet, "", s.Period) }

type statementClose struct {
	statementFlags
	Period string `required:"" placeholder:"MONTH" help:"The month that the period starts in, as 2026-06."`
}

func (s *statementClose) Run(c *console) error { return s.run(c, http.MethodPost, "/close", s.Period) }

func (f *statementFlags) run(c *console, method, action, period string) error {
	var s billing.Statement
	if err := f.call(method, "/v1/accounts/"+url.PathEscape(f.Account)+"/statement"+action, params("period", period), nil, &s); err != nil {
		return err
	}
	forPeople := f.Format == "table"
	rows := [][]string{{"line", "start", "end", "quantity", "included", "amount", "currency"}}
	for _, l := range s.Lines {
		rows = append(rows, []string{l.Description, stamp(l.Start), stamp(l.End), l.Quantity, l.Included, l.Amount, l.Currency})
		for _, t := range l.Tiers {
			if forPeople {
				rows = append(rows, []string{"  " + describeStep(t), "", "", "", "", "", ""})
			}
		}
	}
	if forPeople {
		c.sayf("%s, %s: %s", s.Account, s.Period, s.Status)
		rows = append(rows, []string{"Total", stamp(s.Start), stamp(s.End), "", "", s.Total, s.Currency})
		for _, currency := range slices.Sorted(maps.Keys(s.Others)) {
			rows = append(rows, []string{"and", "", "", "", "", s.Others[currency], currency})
		}
	}
	return f.print(c, s, rows)
}

func describeStep(t billing.Step) string {
	words := []string{t.Quantity}
	if t.Size != "" {
		words = append(words, "x", t.Size)
	}
	if words = append(words, "at", t.Unit); t.Flat != "" {
		words = append(words, "+", t.Flat)
	}
	return strings.Join(append(words, "=", t.Amount), " ")
}
