package charges

import (
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An Ending is how an admitted request turned out.
type Ending struct {
	// Cost is the settled cost, and Fields the rest of Weir-Cost.
	Cost   policy.Cost
	Fields []events.Field
	Status int
	Billed bool
	// Continued marks the further cost of a request that has been counted.
	Continued bool
}

// EndingOf reads an admitted request's event. One that was not billed holds no settled cost, so it ends at its quote.
func EndingOf(e *events.Event) Ending {
	end := Ending{policy.Cost{CU: e.Reserved, Throughput: e.Throughput}, e.Fields, int(e.Status), e.Billed, e.Outcome == events.Continued}
	if e.Billed {
		end.Cost = end.Cost.Settled(e.CU)
	}
	return end
}

// Leaves returns what the request leaves on a limit.
func (e *Ending) Leaves(l *policy.Limit) int64 {
	counts := e.Billed || !l.Rule.Kind.IsQuota() && l.Unit != policy.Metered // a meter reads only billed requests
	if l.Rule.Deferred {
		counts = l.Count.Has(e.Status)
	}
	switch {
	case !counts || l.Rule.Kind == meter.Concurrent || e.Continued && l.CountsEvents():
		return 0
	case l.Unit == policy.Metered:
		return l.Reported(policy.RequestEvent, e.Fields)
	}
	return l.Amount(e.Cost)
}

// KeepsClaim reports whether a billed request that reports no cost leaves on the limit just what it claimed.
func KeepsClaim(l *policy.Limit) bool {
	return !l.Rule.Deferred && l.Rule.Kind != meter.Concurrent && l.Unit != policy.Metered
}

// TakesLateCost reports whether a cost that is set on a socket after it was recorded counts against the limit.
func TakesLateCost(l *policy.Limit) bool {
	return l.Unit != policy.Concurrent && !l.CountsEvents() && !l.Rule.Deferred
}
