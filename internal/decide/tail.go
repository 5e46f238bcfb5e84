package decide

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A Tail is what remains of a request that was recorded before its end, as an upgraded connection is.
type Tail struct {
	c        *Check
	places   []meter.Claim // of concurrent limits
	response *Response
	recorded *reportedCost
}

// FinishEarly settles and records an open request as it stands, but leaves it its concurrent places. It takes the
// place of Finish, and returns nil if Close came first.
func (c *Check) FinishEarly() *Tail {
	if !c.mark.take(busy) {
		return nil
	}
	t := &Tail{c: c, response: c.response, recorded: c.response.cost.Load()}
	var claims, costed []meter.Claim
	var limits, costedLimits []*policy.Limit
	for i, cl := range c.claims {
		l := c.limits[i]
		if l.Unit == policy.Concurrent {
			t.places = append(t.places, cl)
			continue
		}
		claims, limits = append(claims, cl), append(limits, l)
		if charges.TakesLateCost(l) {
			cl.Cost = 0 // so that settling this copy adds to what the first has paid
			costed, costedLimits = append(costed, cl), append(costedLimits, l)
		}
	}
	c.claims, c.limits, c.response = claims, limits, t.with(t.recorded)
	c.settle()
	c.claims, c.limits = costed, costedLimits
	c.mark.set(idle)
	return t
}

func (t *Tail) with(cost *reportedCost) *Response {
	r := new(Response)
	r.SetStatus(t.response.Status())
	r.cost.Store(cost)
	return r
}

// Finish frees the places. If a cost was reported in the meantime, what it adds is charged, in an event of its own.
func (t *Tail) Finish() {
	c := t.c
	defer c.Release()
	if !c.enter() {
		return
	}
	now := c.d.cfg.Clock.Now()
	for i := range t.places {
		c.d.cfg.Edge.Settle(now, &t.places[i], 0)
	}
	latest := t.response.cost.Load()
	if latest == t.recorded {
		return
	}
	extra, paid, news := *latest, c.cost.CU, len(latest.Fields) > 0 || latest.err != nil
	if before := t.recorded; before != nil {
		if before.HasCU {
			paid = before.CU
		}
		news = before.err == nil && latest.err != nil ||
			slices.ContainsFunc(latest.Fields, func(f events.Field) bool { return !slices.Contains(before.Fields, f) })
		extra.Fields = slices.DeleteFunc(slices.Clone(extra.Fields), func(f events.Field) bool {
			_, err := decimal.NewFromString(f.Value)
			return err == nil && slices.Contains(before.Fields, f) // a meter has summed it already
		})
	}
	if extra.CU, extra.HasCU = max(extra.CU-paid, 0), true; extra.CU == 0 && !news {
		return
	}
	c.event.Outcome = events.Continued
	c.cost, c.event.Reserved, c.event.Throughput, c.event.Shadow = policy.Cost{}, 0, 0, nil
	c.response = t.with(&extra)
	c.settle()
}
