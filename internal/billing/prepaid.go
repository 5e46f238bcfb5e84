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

// EachPrepaid visits the parts of a query's usage that accounts paid for with credits. An unbilled request
// gave its credits back.
func (t *Terms) EachPrepaid(ctx context.Context, l *ledger.Ledger, q ledger.Query, visit func(account string, quantity decimal.Decimal)) error {
	q.GroupBy = []string{"limit"}
	return t.EachBilled(ctx, l, q, func(id string, row ledger.Row) {
		if charges.Prepaid(row.Group["limit"], q.Meter) {
			visit(id, row.Value)
		}
	})
}

// PrepaidOutside returns the stretches of [from, to) in which credits paid for an account's outside events, each meter's
// in order of time.
func (t *Terms) PrepaidOutside(id string, from, to time.Time) (stretches []Reading) {
	a := t.Account(id)
	if a == nil {
		return nil
	}
	bounds := append(charges.OutsidePrepaidChanges(a), from, to)
	for _, p := range t.Policies[inForce(t.Policies, from, policySince):] {
		bounds = append(bounds, p.Since)
	}
	bounds = slices.DeleteFunc(bounds, func(b time.Time) bool { return b.Before(from) || b.After(to) })
	slices.SortFunc(bounds, time.Time.Compare)
	bounds = slices.CompactFunc(bounds, time.Time.Equal)
	for i, start := range bounds[:max(len(bounds)-1, 0)] {
		p := t.Policies[inForce(t.Policies, start, policySince)].Policy
		for _, name := range charges.OutsidePrepaid(p, a, start) {
			r := newReading(name, p.Meters[name], start, bounds[i+1])
			if k := slices.IndexFunc(stretches, func(s Reading) bool { return s.Meter == name && s.To.Equal(start) }); k >= 0 {
				r.From, stretches = stretches[k].From, slices.Delete(stretches, k, k+1)
			}
			stretches = append(stretches, r)
		}
	}
	return stretches
}

// prepaid reads how much of each slot's usage credits paid for. It also returns each slot's readings of the meters
// that have credits and no charge.
func (v *view) prepaid(ctx context.Context, slots []slot, ratings []Rating) (paid tally, uncharged [][]Reading, err error) {
	paid, uncharged = tally{}, make([][]Reading, len(slots))
	for i, s := range slots {
		for _, purse := range v.Account(s.id).PursesAt(time.Time{}) {
			if purse.First.At.After(s.period.End.Add(time.Minute)) { // An edge's clock may be behind.
				continue
			}
			readings := slices.DeleteFunc(ratings[i].Readings(), func(r Reading) bool { return r.Meter != purse.Meter })
			if credit := v.Latest().Credit(purse.Meter); len(readings) == 0 && credit != nil && !credit.Outside() {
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
		err := v.EachPrepaid(ctx, v.ledger, r.of(slices.Collect(maps.Keys(quantities))), func(id string, n decimal.Decimal) {
			quantities[id] = quantities[id].Add(n)
		})
		if err != nil {
			return nil, nil, err
		}
	}
	outside := tally{}
	for i, s := range slots {
		for _, r := range v.PrepaidOutside(s.id, s.period.Start, s.period.End) {
			outside.want(r, s.id)
			uncharged[i] = append(uncharged[i], r)
		}
	}
	_, err = outside.read(ctx, v)
	maps.Copy(paid, outside) // No reading is in both, since a meter reads requests or outside events.
	return paid, uncharged, err
}

// prepaidLines shows the credits spent on meters that the plan does not charge for.
func (s slot) prepaidLines(uncharged []Reading, paid tally) (lines []Line) {
	for _, r := range uncharged {
		if n := paid[r][s.id]; !n.IsZero() {
			l := Line{
				Kind: Prepaid, Description: fmt.Sprintf("Use of %s paid by credits", r.Meter), Period: s.period.Name,
				Start: r.From.In(s.period.Start.Location()), End: r.To.In(s.period.Start.Location()),
				Meter: r.Meter, Quantity: n.String(), Prepaid: n.String(), Query: r.query(s.id), Amount: "0",
			}
			if r.Meter == policy.MeterRequests {
				l.Query += "&group_by=limit,status"
			} else if r.Definition == nil || r.Definition.Event == policy.RequestEvent {
				l.Query += "&group_by=limit"
			}
			lines = append(lines, l)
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
