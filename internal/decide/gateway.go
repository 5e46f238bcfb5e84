package decide

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// Behind returns the Decider of an enforcer's middleware. It is how Weir's other ways in share that enforcer, whose
// public API does not name this package.
func Behind(middleware http.Handler) *Decider {
	return middleware.(interface{ Decider() *Decider }).Decider()
}

// SetPerson names the end user of an identified request, on the word of whoever asks for the decision.
func (c *Check) SetPerson(person string) { c.person = person }

// A Pricing changes what the policy would charge. The zero value changes nothing.
type Pricing struct {
	// CU takes the place of the route's cost, if HasCU.
	CU    int64
	HasCU bool
	// Times multiplies the cost, if it is above 1.
	Times uint64
}

// PriceWith is Price under a Pricing.
func (c *Check) PriceWith(body []byte, pricing Pricing) *problem.Problem {
	var err error
	if c.quote, err = c.Match.Quote(body); err != nil {
		return unreadable(err)
	}
	if pricing.HasCU {
		c.quote.Cost = policy.Cost{CU: pricing.CU, Throughput: pricing.CU}
	}
	if n := pricing.Times; n > 1 {
		if uint64(max(c.quote.CU, c.quote.Throughput)) > meter.MaxAmount/n {
			return unreadable(fmt.Errorf("%d hits cost more than %d CU", n, int64(meter.MaxAmount)))
		}
		c.quote.Cost = policy.Cost{CU: c.quote.CU * int64(n), Throughput: c.quote.Throughput * int64(n)}
	}
	return c.claimQuote(body)
}

// Limits yields the limits of an identified request: the route's, then the plan's.
func (c *Check) Limits(yield func(*policy.Limit) bool) {
	for _, l := range c.Match.Limits {
		if !yield(l) {
			return
		}
	}
	for i := range c.caller.limits {
		l := &c.caller.limits[i]
		if !yield(l.Limit) {
			return
		}
	}
}

// Probe takes the place of Admit, and charges and records nothing. It reports whether every limit has anything left.
func (c *Check) Probe() (room bool) {
	c.event.Time, room = int64(c.now), true
	for i := range c.claims {
		cl := &c.claims[i]
		c.d.cfg.Edge.Peek(c.now, cl)
		if cl.Remaining <= 0 && !cl.Limit.Shadow && (room || cl.Reset > c.claims[c.refusing].Reset) {
			c.refusing, c.event.Limit, room = i, c.limits[i].Name, false
		}
	}
	return room
}

// A Standing is how one limit stands after a decision.
type Standing struct {
	Name           string
	Max, Remaining int64
	// Window is the length of the window or period, and Reset the wait until Remaining rises.
	Window, Reset time.Duration
}

// Standing returns the limit that Describe tells of, or the zero Standing.
func (c *Check) Standing() Standing {
	i := c.shown()
	if i < 0 {
		return Standing{}
	}
	cl, l := &c.claims[i], c.limits[i]
	return Standing{
		Name: l.Name, Max: l.Whole(cl.Limit.Max), Remaining: l.Whole(cl.Remaining),
		Window: time.Duration(c.window(cl)) * time.Second, Reset: max(cl.Reset.Sub(c.decidedAt()), 0),
	}
}

// Park is Open for a request that is finished by a later call. It lets go of the request, whose size a client chose.
func (c *Check) Park(r *Response) {
	c.clientHash()
	c.Request, c.Match = Request{Method: methodLabel(c.Method)}, policy.Match{Route: c.Match.Route}
	c.person, c.buf = "", nil
	c.Open(r)
}

// RequestID returns the id of a request that was turned away, as the ledger and the policy's refusal spell it.
func (c *Check) RequestID() string {
	if c.event.RequestID == 0 { // it was not recorded
		c.event.RequestID = rand.Uint64() | 1
	}
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), c.event.RequestID))
}
