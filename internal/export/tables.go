package export

import (
	"iter"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/quota"
)

// Usage has a row for each quantity.
func Usage(quantities iter.Seq2[billing.Quantity, error]) Table {
	columns := []column{{"account", text}, {"period", text}, {"start", instant}, {"end", instant}, {"meter", text}, {"quantity", number}}
	return newTable(columns, quantities, func(q billing.Quantity) []row {
		return []row{{q.Account, q.Period, stamp(q.Start), stamp(q.End), q.Meter, q.Value.String()}}
	})
}

// Quota has a row for each quota of an ended period, then for each live counter.
func Quota(ended iter.Seq2[billing.EndedQuota, error], live iter.Seq2[[]quota.Standing, error]) Table {
	columns := []column{
		{"account", text}, {"plan", text}, {"key", text}, {"limit", text}, {"start", instant}, {"reset", instant},
		{"max", number}, {"used", number}, {"remaining", number},
	}
	past := newTable(columns, ended, func(q billing.EndedQuota) []row {
		remaining := decimal.Max(q.Max.Sub(q.Used), decimal.Zero)
		return []row{{q.Account, q.Plan, "", q.Limit, stamp(q.Period.Start), stamp(q.Period.End), q.Max.String(), q.Used.String(), remaining.String()}}
	})
	return past.then(newTable(columns, live, func(standings []quota.Standing) (rows []row) {
		for _, s := range standings {
			rows = append(rows, row{
				s.Account, s.Plan, s.Key, s.Limit.Name, stamp(s.Period.Start.Std()), stamp(s.Reset),
				s.Max.String(), s.Used.String(), s.Remaining.String(),
			})
		}
		return rows
	}))
}

// Statements has a row for each line.
func Statements(statements iter.Seq2[*billing.Statement, error]) Table {
	columns := []column{
		{"account", text}, {"period", text}, {"status", text}, {"kind", text}, {"description", text}, {"line_period", text},
		{"start", instant}, {"end", instant}, {"plan", text}, {"meter", text}, {"quantity", number}, {"included", number},
		{"currency", text}, {"amount", number}, {"query", text},
	}
	return newTable(columns, statements, func(s *billing.Statement) (rows []row) {
		for _, l := range s.Lines {
			rows = append(rows, row{
				s.Account, s.Period, s.Status, l.Kind, l.Description, l.Period, stamp(l.Start), stamp(l.End),
				l.Plan, l.Meter, l.Quantity, l.Included, l.Currency, l.Amount, l.Query,
			})
		}
		return rows
	})
}
