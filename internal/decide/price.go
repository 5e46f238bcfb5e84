package decide

import (
	"fmt"
	"net/http"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A Pricing changes what the policy would charge. The zero value changes nothing.
type Pricing struct {
	// CU takes the place of the route's cost, if HasCU.
	CU    int64
	HasCU bool
	// Times multiplies the cost, if it is above 1.
	Times uint64
}

// Price works out what the request asks of each limit. It needs the body only if ReadsBody, and does not keep it.
func (c *Check) Price(body []byte, pricing Pricing) *problem.Problem {
	cost, flat := c.Match.Flat()
	calls := 1
	if !flat {
		quote, err := c.Match.Quote(body)
		if err != nil {
			return unreadable(err)
		}
		cost, calls, c.event.Call = quote.Cost, quote.Calls, quote.Call
	}
	if pricing.HasCU {
		cost = policy.Cost{CU: pricing.CU, Throughput: pricing.CU}
	}
	c.cost = cost
	if n := pricing.Times; n > 1 {
		if uint64(max(cost.CU, cost.Throughput)) > meter.MaxAmount/n {
			return unreadable(fmt.Errorf("%d hits cost more than %d CU", n, int64(meter.MaxAmount)))
		}
		c.cost = policy.Cost{CU: cost.CU * int64(n), Throughput: cost.Throughput * int64(n)}
	}
	if err := c.claim(body); err != nil {
		return unreadable(err)
	}
	if calls > 1 {
		return c.checkBatch()
	}
	return nil
}

// checkBatch turns away a batch that no wait would make room for.
func (c *Check) checkBatch() *problem.Problem {
	for i := range c.claims {
		if cl := &c.claims[i]; charges.NeverFits(cl) && !c.caller.credits.Extend(c.limits[i]) {
			return problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf(
				"The batch costs %d CU, and the limit %q allows %d. Split it into smaller batches.", cl.Cost, c.limits[i].Name, cl.Limit.Capacity()))
		}
	}
	return nil
}
