package billing

import (
	"math/big"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/policy"
)

// shownPlaces is where a number that has no end, such as a third of an included amount, is cut for display.
const shownPlaces = 9

// Prorated amounts are fractions, so the arithmetic is in those, and only a line's amount is rounded.
func times(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func minus(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }

func shown(r *big.Rat) string {
	places, exact := r.FloatPrec()
	if !exact {
		places = shownPlaces
	}
	return r.FloatString(places)
}

// rounded rounds half up, since no price is negative.
func rounded(amount *big.Rat, p *policy.Price) string { return amount.FloatString(int(p.Digits)) }

// steps prices the part of quantity that is beyond included.
func steps(c *policy.Charge, quantity, included *big.Rat) (all []Step, amount *big.Rat) {
	amount = new(big.Rat)
	add := func(s Step, n *big.Rat, t policy.Tier) {
		part := times(n, t.Unit.Rat())
		if !t.Flat.IsZero() {
			s.Flat = t.Flat.String()
			part.Add(part, t.Flat.Rat())
		}
		if t.UpTo != nil {
			s.UpTo = t.UpTo.String()
		}
		s.Quantity, s.Unit, s.Amount = shown(n), t.Unit.String(), shown(part)
		all = append(all, s)
		amount.Add(amount, part)
	}
	n := minus(quantity, included)
	if n.Sign() < 0 {
		n.SetInt64(0)
	}
	switch c.Model {
	case policy.PerUnit:
		add(Step{}, n, policy.Tier{Unit: c.Unit})
	case policy.PerPackage:
		n.Quo(n, c.Package.Size.Rat())
		started := new(big.Int).Quo(n.Num(), n.Denom())
		if !n.IsInt() {
			started.Add(started, big.NewInt(1))
		}
		add(Step{Size: c.Package.Size.String()}, new(big.Rat).SetInt(started), policy.Tier{Unit: c.Package.Price})
	default:
		floor := new(big.Rat)
		for _, t := range c.Tiers {
			if t.UpTo == nil || n.Cmp(t.UpTo.Rat()) <= 0 {
				add(Step{}, minus(n, floor), t)
				break
			}
			if c.Model == policy.Graduated {
				add(Step{}, minus(t.UpTo.Rat(), floor), t)
				floor = t.UpTo.Rat()
			}
		}
	}
	return all, amount
}

func sameCharge(a, b *policy.Charge) bool {
	sameTier := func(s, t policy.Tier) bool {
		return s.Unit.Equal(t.Unit) && s.Flat.Equal(t.Flat) && (s.UpTo == nil) == (t.UpTo == nil) && (s.UpTo == nil || s.UpTo.Equal(*t.UpTo))
	}
	return a.Meter == b.Meter && a.Model == b.Model && a.Included.Equal(b.Included) && a.Unit.Equal(b.Unit) &&
		a.Package.Size.Equal(b.Package.Size) && a.Package.Price.Equal(b.Package.Price) && slices.EqualFunc(a.Tiers, b.Tiers, sameTier)
}

// Price returns the lines of one whole period on a plan, given each meter's quantity. A plan with no price has none.
func Price(plan *policy.Plan, quantities map[string]decimal.Decimal) (lines []Line) {
	for _, it := range itemsOf(plan, nil) {
		lines = append(lines, it.line(big.NewRat(1, 1), quantities[it.meter()]))
	}
	return lines
}
