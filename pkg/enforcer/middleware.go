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
	w := &writer{ResponseWriter: rw, exchange: m.enforcer.newExchange(r)}
	if !m.enforcer.admit(w, r) {
		w.recycle()
		return
	}
	returned := false
	defer func() { w.finish(returned) }()
	m.next.ServeHTTP(w, r)
	returned = true
}

// admit decides the request. It either readies w and r for the handler, or answers the client.
func (e *Enforcer) admit(w *writer, r *http.Request) bool {
	c := w.ownCheck
	c.Method, c.Host, c.URL, c.Header, c.Peer = r.Method, r.Host, r.URL, r.Header, r.RemoteAddr
	admitted, p := e.check(c, w, r)
	if p != nil {
		c.Reject(p)
	}
	if !admitted {
		c.Describe(w.Header(), &w.values.limit)
		status, contentType, body := inbound.TurnAway(c, w.Header(), p)
		problem.Send(w.ResponseWriter, status, contentType, body)
		c.Release()
		return false
	}
	prepare(c, w, r)
	if c.Match.Exempt {
		c.Release()
	} else {
		w.check, w.limits = c, c.Describes()
		c.Open(&w.response)
	}
	return true
}

// check takes the request through the steps of a decision.
func (e *Enforcer) check(c *decide.Check, w *writer, r *http.Request) (admitted bool, p *problem.Problem) {
	arrival, p := inbound.Route(c)
	switch {
	case p != nil:
		return false, p
	case arrival.Preflight:
		dropBody(r)
		delete(r.Header, "Upgrade")
	case r.ContentLength != 0 && inbound.HidesCalls(c):
		return false, inbound.StrayCalls
	case arrival.Upgrade:
		w.socket = screenUpgrade(c, r)
	}
	if c.Match.Exempt {
		return true, nil
	}
	if arrival.Preflight {
		return c.Admit()
	}

	var who credentials
	if p = who.read(e, c, r); p == nil {
		p = who.present(r.Context(), c)
	}
	var body []byte
	if p == nil && c.ReadsBody() {
		if body, p = inbound.ReadBody(w.ResponseWriter, r); p == nil {
			p = inbound.CheckFormat(r.Header, body)
		}
	}
	switch {
	case p != nil:
	case w.socket == nil:
		p = c.Price(body, decide.Pricing{})
	default:
		p = c.Price(body, w.socket.pricing)
		w.socket.remember(c, who)
	}
	if p != nil {
		return false, p
	}
	return c.Admit()
}
