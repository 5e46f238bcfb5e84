package stripe

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// A stretch is a time of an account's usage that is read in one query, with every account that has the same. In Unix
// nanoseconds.
type stretch struct {
	from, to int64
	// mixed says that credits may have paid for some of its requests.
	mixed bool
}

// unpaid returns the stretches of [from, to) that can hold usage which credits did not pay for.
func (r *run) unpaid(id string, from, to time.Time) (stretches []stretch) {
	m := r.terms.Latest().Meters[r.meter]
	if m == nil || m.Event == policy.RequestEvent {
		// For a meter of the policy only raw events say what paid, so those are read only where that can matter.
		return []stretch{{from.UnixNano(), to.UnixNano(), m == nil || len(r.terms.Account(id).PursesAt(time.Time{})) > 0}}
	}
	for _, paid := range append(r.terms.PrepaidOutside(id, from, to), billing.Reading{Meter: r.meter, From: to}) {
		if paid.Meter != r.meter {
			continue
		}
		if from.Before(paid.From) {
			stretches = append(stretches, stretch{from: from.UnixNano(), to: paid.From.UnixNano()})
		}
		from = paid.To
	}
	return stretches
}

func (r *run) query(from, to time.Time, window ledger.Window) ledger.Query {
	return ledger.Query{Meter: r.meter, Meters: r.terms.Latest().Meters, From: from, To: to, Window: window}
}

// usage returns each account's use by the start of each window, less unbilled requests and what credits paid for. from
// starts a window.
func (r *run) usage(ctx context.Context, ids []string, from, to int64, window ledger.Window) (map[string]map[int64]decimal.Decimal, error) {
	usage, sharing := map[string]map[int64]decimal.Decimal{}, map[stretch][]string{}
	if from >= to {
		return usage, nil
	}
	for _, id := range ids {
		for _, s := range r.unpaid(id, time.Unix(from, 0), time.Unix(to, 0)) {
			sharing[s] = append(sharing[s], id)
		}
	}
	length := map[ledger.Window]int64{ledger.None: to - from, ledger.Day: day, ledger.Hour: hour}[window]
	for s, ids := range sharing {
		q := r.query(time.Unix(0, s.from), time.Unix(0, s.to), window)
		if q.Filters = map[string][]string{"account": ids}; s.mixed {
			q.GroupBy = []string{"limit"}
		}
		err := r.terms.EachBilled(ctx, r.books.Ledger, q, func(id string, row ledger.Row) {
			if charges.Prepaid(row.Group["limit"], r.meter) {
				return
			}
			if usage[id] == nil {
				usage[id] = map[int64]decimal.Decimal{}
			}
			start := from + (row.Start.Unix()-from)/length*length // A stretch can start within a window.
			usage[id][start] = usage[id][start].Add(row.Value)
		})
		if err != nil {
			return nil, err
		}
	}
	return usage, nil
}
