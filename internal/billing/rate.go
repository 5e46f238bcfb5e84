package billing

import (
	"math/big"
	"net/url"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/policy"
)

// A DatedPolicy is the policy from a time on. The first also covers all earlier time.
type DatedPolicy struct {
	Since time.Time
	*policy.Policy
}

func policySince(p DatedPolicy) time.Time { return p.Since }

// A DatedPlan is an account's plan from a time on. The first also covers all earlier time, at the price it had then.
type DatedPlan struct {
	Since time.Time
	Plan  string
}

// A Reading is a quantity that pricing needs: one meter's, over [From, To).
type Reading struct {
	Meter string
	// Definition is the meter as the policy of that time has it, or nil for a built-in one.
	Definition *policy.Meter
	From, To   time.Time
}

func newReading(name string, definition *policy.Meter, from, to time.Time) Reading {
	return Reading{Meter: name, Definition: definition, From: from.UTC(), To: to.UTC()} // In one zone, equal readings are ==.
}

// query is the API call that gives the reading.
func (r Reading) query(account string) string {
	return "/v1/usage?meter=" + url.QueryEscape(r.Meter) + "&account=" + url.QueryEscape(account) +
		"&from=" + r.From.Format(time.RFC3339Nano) + "&to=" + r.To.Format(time.RFC3339Nano)
}

// An item is a base fee or a charge, over a stretch of a period in which it did not change.
type item struct {
	plan       string
	price      *policy.Price
	charge     *policy.Charge // nil for the base fee
	definition *policy.Meter
	from, to   time.Time
}

func itemsOf(plan *policy.Plan, meters map[string]*policy.Meter) (items []item) {
	if plan == nil || plan.Price == nil {
		return nil
	}
	if !plan.Price.Base.IsZero() || len(plan.Price.Charges) == 0 {
		items = append(items, item{plan: plan.Name, price: plan.Price})
	}
	for i, c := range plan.Price.Charges {
		items = append(items, item{plan: plan.Name, price: plan.Price, charge: &plan.Price.Charges[i], definition: meters[c.Meter]})
	}
	return items
}

func (it item) meter() string {
	if it.charge == nil {
		return ""
	}
	return it.charge.Meter
}

// level reports whether the quantity is a level, such as seats, which stretches of a period do not add up to.
func (it item) level() bool {
	return it.definition != nil && it.definition.Aggregate != policy.Count && it.definition.Aggregate != policy.Sum
}

func (it item) continues(earlier item) bool {
	if !earlier.to.Equal(it.from) || earlier.price.Currency != it.price.Currency || earlier.meter() != it.meter() {
		return false
	}
	if it.charge == nil {
		return earlier.price.Base.Equal(it.price.Base)
	}
	return sameCharge(earlier.charge, it.charge)
}

// line prices the item for a share of a whole period. A level is the whole period's, and its amount is prorated: to
// price it in full for each stretch would bill one seat twice.
func (it item) line(share *big.Rat, quantity decimal.Decimal) Line {
	l := Line{Kind: Base, Description: "Base fee of " + it.plan, Plan: it.plan, Start: it.from, End: it.to, Currency: it.price.Currency}
	if !share.IsInt() {
		l.Share = shown(share)
	}
	if it.charge == nil {
		l.Amount = rounded(times(it.price.Base.Rat(), share), it.price)
		return l
	}
	included, weight := times(it.charge.Included.Rat(), share), big.NewRat(1, 1)
	if it.level() {
		included, weight = it.charge.Included.Rat(), share
	}
	tiers, amount := steps(it.charge, quantity.Rat(), included)
	l.Kind, l.Description, l.Meter = Usage, "Use of "+it.meter()+" on "+it.plan, it.meter()
	l.Quantity, l.Included, l.Tiers, l.Amount = quantity.String(), shown(included), tiers, rounded(times(amount, weight), it.price)
	return l
}

// A Rating is a period's prices, waiting for quantities.
type Rating struct {
	period Period
	items  []item
	// paid holds what credits paid for.
	paid tally
	// filters holds what a query needs besides, to leave out unbilled requests.
	filters filters
}

// Rate finds the prices in force over a period. Both histories are in order of time, and neither is empty. Only a base
// fee or charge that changes is split, so no other edit restarts a tier.
func Rate(p Period, plans []DatedPlan, policies []DatedPolicy) Rating {
	r := Rating{period: p}
	for from := p.Start; from.Before(p.End); {
		asOf, to := from, p.End
		if asOf.Before(plans[0].Since) {
			asOf = plans[0].Since
		}
		i := inForce(plans, asOf, func(p DatedPlan) time.Time { return p.Since })
		j := inForce(policies, asOf, policySince)
		if i+1 < len(plans) && plans[i+1].Since.Before(to) {
			to = plans[i+1].Since.In(to.Location())
		}
		if j+1 < len(policies) && policies[j+1].Since.Before(to) {
			to = policies[j+1].Since.In(to.Location())
		}
		for _, it := range itemsOf(policies[j].Plans[plans[i].Plan], policies[j].Meters) {
			it.from, it.to = from, to
			if k := slices.IndexFunc(r.items, it.continues); k >= 0 {
				it.from = r.items[k].from
				r.items = slices.Delete(r.items, k, k+1)
			}
			r.items = append(r.items, it)
		}
		from = to
	}
	return r
}

// inForce returns the position of the last entry that began by t, or 0.
func inForce[T any](history []T, t time.Time, since func(T) time.Time) int {
	later, _ := slices.BinarySearchFunc(history, t, func(entry T, t time.Time) int {
		if since(entry).After(t) {
			return 1
		}
		return -1
	})
	return max(0, later-1)
}

func (r Rating) reading(it item) Reading {
	if it.level() {
		return newReading(it.meter(), it.definition, r.period.Start, r.period.End)
	}
	return newReading(it.meter(), it.definition, it.from, it.to)
}

// Readings lists the quantities that Lines will ask for.
func (r Rating) Readings() (readings []Reading) {
	for _, it := range r.items {
		if it.charge != nil {
			readings = append(readings, r.reading(it))
		}
	}
	return readings
}

// Lines prices the period for an account.
func (r Rating) Lines(account string, quantity func(Reading) decimal.Decimal) []Line {
	lines := make([]Line, len(r.items))
	for i, it := range r.items {
		share := big.NewRat(int64(it.to.Sub(it.from)), int64(r.period.whole))
		if it.charge == nil {
			lines[i] = it.line(share, decimal.Zero)
		} else {
			lines[i] = it.prepaidLine(share, quantity(r.reading(it)), r.paid[r.reading(it)][account])
			lines[i].Query = r.reading(it).query(account) + r.filters[r.reading(it)][account].filter()
		}
		lines[i].Period = r.period.Name
	}
	return lines
}
