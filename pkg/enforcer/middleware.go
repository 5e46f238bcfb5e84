package enforcer

import (
	"net/http"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/problem"
)

// Middleware returns next behind the policy.
//
// It edits an admitted request in place, which saves copying it: the key and the client's Weir-* headers go,
// Weir-Account and Weir-Key-Id come, and a route's rewrite is applied. So a test must not send one Request twice.
func (e *Enforcer) Middleware(next http.Handler) http.Handler { return &middleware{e, next} }

type middleware struct {
	enforcer *Enforcer
	next     http.Handler
}

// Decider is for [decide.Behind].
func (m *middleware) Decider() *decide.Decider { return m.enforcer.decider }

func (m *middleware) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	// The writer is made first and read last, by when its memory has been fetched.
	x := m.enforcer.newExchange(r)
	w := &writer{ResponseWriter: rw, exchange: x}
	if !x.admit(rw, r) {
		x.recycle()
		return
	}
	returned := false
	defer func() { w.finish(returned) }()
	m.next.ServeHTTP(w, r)
	returned = true
}

// admit decides the request. It either readies x and r for the handler, or answers the client.
func (x *exchange) admit(w http.ResponseWriter, r *http.Request) bool {
	c := x.ownCheck
	c.Method, c.Host, c.URL, c.Header, c.Peer = r.Method, r.Host, r.URL, r.Header, r.RemoteAddr
	p := x.price(c, w, r)
	admitted := p == nil && c.Match.Exempt
	if p == nil && !admitted {
		admitted, p = c.Admit()
	}
	if !admitted {
		x.turnAway(c, w, p)
		return false
	}
	x.prepare(c, r)
	if c.Match.Exempt {
		c.Release()
	} else {
		x.check, x.limits = c, c.Describes()
		c.Open(&x.response)
	}
	return true
}

// price takes the request through the steps before its admission.
func (x *exchange) price(c *decide.Check, w http.ResponseWriter, r *http.Request) *problem.Problem {
	arrival, p := inbound.Route(c)
	if p == nil && (arrival.Preflight || arrival.Upgrade || r.ContentLength != 0) {
		p = x.screen(c, arrival, r)
	}
	if p != nil || c.Match.Exempt || arrival.Preflight {
		return p
	}
	var who credentials
	if p = who.read(x.enforcer, c, r); p == nil {
		p = who.present(r.Context(), c)
	}
	switch {
	case p != nil:
		return p
	case x.socket != nil || c.ReadsBody():
		return x.priceWhole(c, w, r, &who)
	}
	return c.Price(nil, decide.Pricing{})
}

// screen keeps a preflight, a body or an upgrade from carrying what would go unchecked.
func (x *exchange) screen(c *decide.Check, arrival inbound.Arrival, r *http.Request) *problem.Problem {
	switch {
	case arrival.Preflight:
		dropBody(r)
		delete(r.Header, "Upgrade")
	case r.ContentLength != 0 && inbound.HidesCalls(c):
		return inbound.StrayCalls
	case arrival.Upgrade:
		x.socket = screenUpgrade(c, r)
	}
	return nil
}

// priceWhole prices a request by its body or its socket too.
func (x *exchange) priceWhole(c *decide.Check, w http.ResponseWriter, r *http.Request, who *credentials) (p *problem.Problem) {
	var body []byte
	if c.ReadsBody() {
		if body, p = inbound.ReadBody(w, r); p == nil {
			p = inbound.CheckFormat(r.Header, body)
		}
	}
	switch {
	case p != nil:
	case x.socket == nil:
		p = c.Price(body, decide.Pricing{})
	default:
		p = c.Price(body, x.socket.pricing)
		x.socket.remember(c, *who)
	}
	return p
}

// turnAway answers with the problem or, if there is none, with a limit's refusal.
func (x *exchange) turnAway(c *decide.Check, w http.ResponseWriter, p *problem.Problem) {
	if p != nil {
		c.Reject(p)
	}
	c.Describe(w.Header(), &x.values.limit)
	status, contentType, body := inbound.TurnAway(c, w.Header(), p)
	problem.Send(w, status, contentType, body)
	c.Release()
}
