package billing

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/ledger"
)

// A Quantity is one account's use of one meter in a period, or in one day of it.
type Quantity struct {
	Account, Period, Meter string
	Start, End             time.Time
	Value                  decimal.Decimal
}

// Quantities yields the use of every meter of the policy in force, priced or not, as Statements yields statements. Zeros
// are left out. window is ledger.None or ledger.Day.
func (b *Books) Quantities(ctx context.Context, s Selection, window ledger.Window) iter.Seq2[Quantity, error] {
	return selected(ctx, b, s, false, func(v *view, slots []slot) ([]Quantity, error) {
		groups, found := map[Period]map[string]int{}, make([][]Quantity, len(slots))
		for i, s := range slots {
			if groups[s.period] == nil {
				groups[s.period] = map[string]int{}
			}
			groups[s.period][s.id] = i
		}
		for p, at := range groups {
			ids := slices.Collect(maps.Keys(at))
			for _, meter := range v.Meters() {
				q := v.whole(meter, p).of(ids)
				q.Window, q.Zone = window, p.Start.Location()
				err := EachAccount(ctx, v.ledger, q, func(id string, r ledger.Row) {
					found[at[id]] = append(found[at[id]], Quantity{id, p.Name, meter, r.Start, r.End, r.Value})
				})
				if err != nil {
					return nil, err
				}
			}
		}
		return slices.Concat(found...), nil
	})
}
