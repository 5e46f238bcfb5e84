package policy

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/meter"
)

// A Unit is what a limit counts.
type Unit uint8

const (
	// Requests counts each request as 1.
	Requests Unit = iota
	// CU counts [Cost.Throughput] against a rate limit and [Cost.CU] against a quota.
	CU
	// Concurrent counts requests in flight.
	Concurrent
	// Metered counts the sum of [Limit.Meter], in fixed point: see [Limit.Decimals].
	Metered
	// Spend counts a period's charges, in the minor unit of the plan's currency.
	Spend
)

var units = []string{"requests", "cu", "concurrent", "meter", "spend"}

// String returns the field that gives a limit this unit.
func (u Unit) String() string { return units[u] }

// A Limit is one entry of a plan's or a route's limits. No request meets two limits with the same name.
type Limit struct {
	// Name names the counter, together with the subject.
	Name string
	// Index is the limit's place in [Policy.Limits].
	Index int
	Unit  Unit
	// Meter names the meter of a Metered limit.
	Meter string
	// By lists what makes up the subject. It is never empty, and is sorted so that its order in the file does not matter.
	By []Source
	// Count holds the statuses that count, if Rule.Deferred.
	Count StatusSet
	// Rule is what the counter is held to.
	Rule meter.Limit

	digits int32  // the decimal places of the counter: the meter's, or those of the currency's minor unit
	meter  *Meter // of a Metered limit
}

// Override returns the rule for an account whose override of this limit is n, which is clamped to between 0 and
// [meter.MaxAmount]. A bucket's burst is scaled by the same factor, rounded up, so that it takes as long to refill as
// before. As in the file, n is in whole units of a meter or a currency.
func (l *Limit) Override(n int64) meter.Limit {
	rule := l.Rule
	rule.Max = clampAmount(decimal.New(max(n, 0), l.digits))
	if rule.Burst > 0 && l.Rule.Max > 0 {
		scaled := decimal.NewFromInt(rule.Burst).Mul(decimal.NewFromInt(rule.Max))
		rule.Burst = clampAmount(scaled.Div(decimal.NewFromInt(l.Rule.Max)).Ceil())
	}
	return rule
}

// Amount returns what a request with that cost asks of the limit at admission. It is 0 for Metered and Spend limits,
// whose use is known only afterwards.
func (l *Limit) Amount(c Cost) int64 {
	switch {
	case l.Unit == Metered || l.Unit == Spend:
		return 0
	case l.Unit != CU:
		return 1
	case l.Rule.Kind.IsQuota():
		return c.CU
	default:
		return c.Throughput
	}
}

// CountsBy reports whether a source of that kind is part of the limit's subject.
func (l *Limit) CountsBy(kind SourceKind) bool {
	return slices.ContainsFunc(l.By, func(s Source) bool { return s.Kind == kind })
}

func readsBody(limits []*Limit) bool {
	return slices.ContainsFunc(limits, func(l *Limit) bool { return l.CountsBy(JSON) })
}

func named(limits []*Limit, name string) *Limit {
	if i := slices.IndexFunc(limits, func(l *Limit) bool { return l.Name == name }); i >= 0 {
		return limits[i]
	}
	return nil
}
