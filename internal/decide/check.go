package decide

import (
	"net/http"
	"net/netip"
	"net/url"

	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A Request is what a decision reads, however it arrived.
type Request struct {
	Method, Host string
	URL          *url.URL
	Header       http.Header
	// Peer is the address at the other end of the connection, with or without a port.
	Peer string
	// OnSocket marks a call on an open socket, which takes no concurrent place beside the socket's own.
	OnSocket bool
}

// A Check is the decision on one request, for one goroutine. Its steps are, in order:
//
//  1. [Check.Route];
//  2. [Check.IdentifyKey], [Check.IdentifyAs] or [Check.IdentifyNobody];
//  3. [Check.Price];
//  4. [Check.Admit];
//  5. [Check.Open] and [Check.Finish], if it was admitted.
//
// A step's problem goes to [Check.Reject]. Whatever happens, the last call is Finish or [Check.Release].
type Check struct {
	d      *Decider
	totals *totals
	mark   *mark
	owned  bool // by the caller of NewCheck
	state

	// These keep their memory from one request to the next.
	claims   []meter.Claim
	limits   []*policy.Limit // of the claims
	subjects []events.Subject
	shadow   []string
	buf      []byte
}

// state is the part of a Check that starts from zero.
type state struct {
	Request
	// Rules and Match are set by Route.
	Rules *Rules
	Match policy.Match

	headers  headerNotes
	now      meter.Time // 0 until it is needed
	peer     netip.Addr
	located  bool // event.IP is set
	caller   *caller
	person   string
	cost     policy.Cost // as quoted
	bearer   bool        // the key is in Authorization
	event    events.Event
	refusing int // the claim with the longest wait
	response *Response
}

// Route matches c.Request, which the caller has filled in.
func (c *Check) Route() *problem.Problem { return c.RouteAs(c.Method) }

// RouteAs is Route for a request that stands for one with another method, as a preflight does.
func (c *Check) RouteAs(method string) *problem.Problem {
	if c.Rules, _ = c.d.Rules(); c.Rules == nil {
		return noPolicy
	}
	if err := c.Rules.MatchInto(&c.Match, method, c.Host, c.URL); err != nil {
		return unreadable(err)
	}
	c.event.Route = c.Match.Route.Pattern
	return nil
}

// ReadsBody reports whether Price needs the body of an identified request.
func (c *Check) ReadsBody() bool { return c.Match.ReadsBody || c.caller.readsBody }

// time reads the clock once, and as late as it can: the decision should not date from before a slow step.
func (c *Check) time() meter.Time {
	if c.now == 0 {
		c.now = c.d.cfg.Clock.Now()
	}
	return c.now
}

// forgetTime goes with a step that may be slow, so that the clock is read again after it.
func (c *Check) forgetTime() { c.now = 0 }
