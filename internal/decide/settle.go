package decide

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/weircost"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// StatusAbandoned is recorded for a request that was given up before it had a status: its client left, or the edge
// closed. It is billed unless the policy says otherwise. No client ever reads it.
const StatusAbandoned = 499

// A Response is what is known so far of an admitted request's outcome. One goroutine sets it, and Close may read it.
type Response struct {
	status atomic.Int32
	cost   atomic.Pointer[reportedCost]
}

type reportedCost struct {
	weircost.Cost
	err error
}

// SetStatus sets the final status.
func (r *Response) SetStatus(status int) { r.status.Store(int32(status)) }

// Status returns the final status, or 0.
func (r *Response) Status() int { return int(r.status.Load()) }

// AddCost takes the lines of a Weir-Cost header or trailer, over any that came before. If they cannot be read, the
// cost stays as it was.
func (r *Response) AddCost(lines []string) {
	next := new(reportedCost)
	if old := r.cost.Load(); old != nil {
		*next = *old
	}
	cost, err := weircost.Parse(strings.Join(lines, ","))
	if err == nil {
		err = next.Merge(cost)
	}
	next.err = cmp.Or(err, next.err)
	r.cost.Store(next)
}

// Open starts an admitted request. From here on, the only calls on c are Describe and Finish.
func (c *Check) Open(r *Response) {
	if c.d.cfg.Recorder != nil {
		c.clientHash() // while the headers are still the client's
	}
	c.response = r
	c.mark.open()
}

// Finish settles and records the request by its Response, and releases c. It returns false if Close does so instead.
func (c *Check) Finish() bool {
	if !c.mark.take(busy) {
		return false
	}
	c.settle()
	c.Release()
	return true
}

func (c *Check) settle() {
	status := c.response.Status()
	if status == 0 {
		status = StatusAbandoned
	}
	billed := c.caller != nil && !c.Rules.Unbilled.Has(status)
	cu := c.cost.CU
	if !billed || !c.endsAsQuoted() {
		cu = c.amend(status, billed)
	}
	if c.d.cfg.Recorder == nil {
		return
	}
	e := &c.event
	e.Status, e.Billed, e.CU = uint16(status), billed, cu
	e.Duration = max(c.d.cfg.Clock.Now().Sub(meter.Time(e.Time)), 0)
	c.record()
}

// endsAsQuoted reports whether a billed request leaves on each limit what it was admitted with.
func (c *Check) endsAsQuoted() bool {
	for _, l := range c.limits {
		if !charges.KeepsClaim(l) {
			return false
		}
	}
	return c.response.cost.Load() == nil
}

// amend gives each claim its final amount, and returns the CU to bill.
func (c *Check) amend(status int, billed bool) (cu int64) {
	final := c.cost
	if cost := c.response.cost.Load(); cost != nil {
		if cost.err != nil {
			c.totals.badCosts.Add(1)
			c.d.warn.Warn().Err(cost.err).Str("route", c.event.Route).Msg("ignored a malformed Weir-Cost")
		}
		if c.event.Fields = cost.Fields; cost.HasCU {
			final = final.Settled(cost.CU)
		}
	}
	end := charges.Ending{Cost: final, Fields: c.event.Fields, Status: status, Billed: billed}
	for i := range c.claims {
		cl := &c.claims[i]
		if amount := end.Leaves(c.limits[i]); amount != cl.Cost || cl.Limit.Deferred {
			c.d.cfg.Edge.Settle(c.d.cfg.Clock.Now(), cl, amount)
		}
	}
	if !billed {
		c.event.Limit = "" // any credits were given back
		return 0
	}
	return final.CU
}

// Park is Open for a request that is finished by a later call. It lets go of the request, whose size a client chose.
func (c *Check) Park(r *Response) {
	c.clientHash()
	c.Request, c.Match = Request{Method: methodLabel(c.Method)}, policy.Match{Route: c.Match.Route}
	c.person, c.buf = "", nil
	c.ForgetNotes()
	c.Open(r)
}
