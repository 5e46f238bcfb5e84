// Package gateway decides requests that Weir is only told about: by an application, or by a gateway such as nginx or
// Envoy. The packages below it speak each one's protocol.
package gateway

import (
	"bytes"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/problem"
)

// A Gateway answers questions for one enforcer. It is safe for concurrent use.
type Gateway struct {
	decider *decide.Decider
	log     zerolog.Logger
	tickets tickets
	routing atomic.Pointer[routing]
}

// New returns a Gateway over d.
func New(d *decide.Decider, log zerolog.Logger) *Gateway {
	g := &Gateway{decider: d, log: log.Sample(&zerolog.BurstSampler{Burst: 5, Period: 10 * time.Second})}
	g.tickets.init(MaxTickets)
	return g
}

// statusUnknown is the outcome of a request that is metered at once: Weir's own 200.
var statusUnknown = func() *decide.Response {
	r := new(decide.Response)
	r.SetStatus(http.StatusOK)
	return r
}()

// Decide answers q, whose request it may edit. It puts the headers for the client in h.
func (g *Gateway) Decide(ctx context.Context, q *Question, h http.Header) (a Answer) {
	c := g.decider.Begin()
	c.Request = q.Request
	p := g.prepare(ctx, c, q, &a)
	admitted, parked := p == nil, false
	switch {
	case p != nil || c.Match.Exempt:
	case q.Probe:
		admitted = c.Probe()
	case q.SettleWithin == 0:
		admitted, p = c.Admit()
	case !g.tickets.reserve():
		admitted, p = false, tooManyTickets
	default:
		if admitted, p = c.Admit(); !admitted {
			g.tickets.unreserve()
		}
		parked = admitted
	}
	if p != nil {
		c.Reject(p)
	}
	c.Describe(h, new([3]string))
	if q.Asker.WantsStanding {
		a.Standing = c.Standing()
	}
	if !admitted {
		a.Status, a.ContentType, a.Body = inbound.TurnAway(c, h, p)
		a.Body, a.URI = bytes.Clone(a.Body), ""
		c.Release()
		return a
	}
	a.Status = http.StatusOK
	a.Account, a.KeyID = c.Caller()
	switch {
	case parked:
		a.Ticket = g.tickets.issue(c, q.SettleWithin)
	case c.Match.Exempt || q.Probe:
		c.Release()
	default:
		c.Open(statusUnknown)
		c.Finish()
	}
	return a
}

// prepare takes the request through the steps before admission, as the middleware does.
func (g *Gateway) prepare(ctx context.Context, c *decide.Check, q *Question, a *Answer) *problem.Problem {
	preflight, p := g.route(c, q)
	switch {
	case p != nil:
	case preflight:
		p = g.checkPreflight(c, q)
	case q.Asker.Forwards && q.Body != nil && inbound.HidesCalls(c) && hasBody(q):
		p = inbound.StrayCalls
	case !c.Match.Exempt:
		p = g.price(ctx, c, q)
	}
	if p == nil && q.Asker.Forwards {
		a.URI, p = g.upstreamURI(c, q)
	}
	return p
}

var lookalike = problem.New(http.StatusBadRequest, "A header's name differs from one that is checked only by an underscore.")

func (g *Gateway) route(c *decide.Check, q *Question) (preflight bool, p *problem.Problem) {
	if rules, _ := g.decider.Rules(); rules != nil {
		if p := g.fillIn(c, q, rules); p != nil {
			return false, p
		}
	}
	arrival, p := inbound.Route(c)
	switch {
	case p != nil:
		return false, p
	case arrival.Lookalike: // this request goes on as the client sent it
		return false, lookalike
	case q.Asker.Forwards && (arrival.Upgrade || c.Header["Sec-Websocket-Key"] != nil): // a gateway keeps Upgrade to itself
		if method, rpc := inbound.CallMethod(c); rpc {
			_ = c.RouteAs(method) // CallMethod has just matched it
			return false, g.lacks(c, q, "each call on a WebSocket")
		}
	}
	return arrival.Preflight, nil
}

var preflightBody = problem.New(http.StatusBadRequest, "A CORS preflight must have no body.")

// checkPreflight keeps calls from riding free in a preflight's body, which only the middleware can drop.
func (g *Gateway) checkPreflight(c *decide.Check, q *Question) *problem.Problem {
	switch _, rpc := inbound.CallMethod(c); {
	case !q.Asker.Forwards || !rpc && (!c.Match.ReadsBody || c.Match.Exempt):
	case q.Body == nil:
		return g.lacks(c, q, needBody)
	case hasBody(q):
		return preflightBody
	}
	return nil
}

// hasBody counts one that cannot be read.
func hasBody(q *Question) bool {
	body, p := q.Body()
	return len(body) > 0 || p != nil
}

func (g *Gateway) price(ctx context.Context, c *decide.Check, q *Question) (p *problem.Problem) {
	secret := q.Key
	if secret == "" {
		if secret, p = c.Key(); p != nil {
			return p
		}
	}
	if p := c.IdentifyKey(ctx, secret); p != nil {
		return p
	}
	if q.Person != "" {
		c.SetPerson(q.Person)
	}
	if need := unmet(c, q); need != "" {
		return g.lacks(c, q, need)
	}
	var body []byte
	if c.ReadsBody() && q.Body != nil {
		if body, p = q.Body(); p == nil {
			p = inbound.CheckFormat(c.Header, body)
		}
		if p != nil {
			return p
		}
	}
	return c.Price(body, q.Pricing)
}
