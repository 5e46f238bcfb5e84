package billing

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// EachPrepaid visits the parts of a query's usage that accounts paid for with credits.
func EachPrepaid(ctx context.Context, l *ledger.Ledger, q ledger.Query, visit func(account string, quantity decimal.Decimal)) error {
	q.GroupBy = []string{"limit"}
	return EachAccount(ctx, l, q, func(id string, row ledger.Row) {
		if charges.Prepaid(row.Group["limit"], q.Meter) {
			visit(id, row.Value)
		}
	})
}

// prepaid reads how much of each slot's usage credits paid for. It also returns each slot's readings of the meters that
// have credits and no charge.
func (v *view) prepaid(ctx context.Context, slots []slot, ratings []Rating) (paid tally, uncharged [][]Reading, err error) {
	paid, uncharged = tally{}, make([][]Reading, len(slots))
	for i, s := range slots {
		for _, purse := range v.Account(s.id).PursesAt(time.Time{}) {
			if purse.First.At.After(s.period.End.Add(time.Minute)) { // An edge's clock may be behind.
				continue
			}
			readings := slices.DeleteFunc(ratings[i].Readings(), func(r Reading) bool { return r.Meter != purse.Meter })
			if len(readings) == 0 && v.Latest().Credit(purse.Meter) != nil {
				readings = []Reading{v.whole(purse.Meter, s.period)}
				uncharged[i] = append(uncharged[i], readings...)
			}
			for _, r := range readings {
				if m := r.Definition; m == nil || m.Event == policy.RequestEvent && m.TakesCredits() {
					paid.want(r, s.id)
				}
			}
		}
	}
	for r, quantities := range paid {
		err := EachPrepaid(ctx, v.ledger, r.of(slices.Collect(maps.Keys(quantities))), func(id string, n decimal.Decimal) {
			quantities[id] = quantities[id].Add(n)
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return paid, uncharged, nil
}

// prepaidLines shows the credits spent on meters that the plan does not charge for.
func (s slot) prepaidLines(uncharged []Reading, paid tally) (lines []Line) {
	for _, r := range uncharged {
		if n := paid[r][s.id]; !n.IsZero() {
			lines = append(lines, Line{
				Kind: Prepaid, Description: fmt.Sprintf("Use of %s paid by credits", r.Meter), Period: s.period.Name, Start: s.period.Start, End: s.period.End,
				Meter: r.Meter, Quantity: n.String(), Prepaid: n.String(), Query: r.query(s.id) + "&group_by=limit", Amount: "0",
			})
		}
	}
	return lines
}

// prepaidLine prices the part of an item's quantity that credits did not pay for.
func (it item) prepaidLine(share *big.Rat, quantity, paid decimal.Decimal) Line {
	l := it.line(share, quantity.Sub(paid))
	if !paid.IsZero() {
		l.Quantity, l.Prepaid, l.Description = quantity.String(), paid.String(), fmt.Sprintf("%s, of which credits paid for %s", l.Description, paid)
	}
	return l
}
