package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/policy"
)

const needBody = "the request's body"

// lacks is the answer when the policy needs something that the asker cannot give. Any guess would be a discount.
func (g *Gateway) lacks(c *decide.Check, q *Question, need string) *problem.Problem {
	subject := "The policy"
	if route := c.Match.Route; route != nil && route.Pattern != "" {
		subject = "The route " + route.Pattern
	} else if route != nil {
		subject = "A request that matches no route"
	}
	detail := fmt.Sprintf("%s needs %s, %s.", subject, need, q.Asker.Lacking)
	g.log.Error().Msg(detail)
	return problem.New(q.Asker.LackingStatus, detail)
}

// unmet returns what an identified request needs and q lacks, or "".
func unmet(c *decide.Check, q *Question) string {
	if c.Match.JSONRPC && q.Body == nil && !q.Pricing.HasCU {
		return needBody
	}
	for l := range c.Limits {
		if need := unmetBy(l, c.Rules.Policy, q); need != "" && !l.Rule.Shadow {
			return fmt.Sprintf("%s for the limit %s", need, l.Name)
		}
	}
	return ""
}

func unmetBy(l *policy.Limit, p *policy.Policy, q *Question) string {
	switch {
	case q.SettleWithin > 0:
	case l.Unit == policy.Concurrent:
		return "the end of the request"
	case l.Rule.Deferred && l.Count != (policy.StatusSet{}):
		return "the response's status"
	case l.Unit == policy.Metered && readsResponse(p.Meters[l.Meter]):
		return "the response's cost"
	}
	for _, by := range l.By {
		switch {
		case by.Kind == policy.JSON && q.Body == nil:
			return needBody
		case by.Kind == policy.IP && q.Peer == "":
			return "the client's address"
		case by.Kind == policy.Header && q.Told != nil && !q.Told(by.Name):
			return "the header " + by.Name
		}
	}
	return ""
}

// readsResponse reports whether a meter reads the fields of Weir-Cost.
func readsResponse(m *policy.Meter) bool {
	return m != nil && m.Event == policy.RequestEvent && (m.Field != "" || len(m.Where) > 0)
}

// routing notes which parts of a request a policy's routes tell apart.
type routing struct {
	rules *decide.Rules
	// byMethod and byHost are the pattern of some such route, or empty.
	byMethod, byHost string
}

func (g *Gateway) routingOf(rules *decide.Rules) *routing {
	if r := g.routing.Load(); r != nil && r.rules == rules {
		return r
	}
	r := &routing{rules: rules}
	for _, route := range rules.Routes {
		before, _, _ := strings.Cut(route.Pattern, "/")
		space := strings.LastIndexAny(before, " \t")
		if space >= 0 {
			r.byMethod = route.Pattern
		}
		if before[space+1:] != "" {
			r.byHost = route.Pattern
		}
	}
	g.routing.Store(r)
	return r
}

// fillIn supplies the parts of the request that were left out, if no route depends on them.
func (g *Gateway) fillIn(c *decide.Check, q *Question, rules *decide.Rules) *problem.Problem {
	need := ""
	switch r := g.routingOf(rules); {
	case c.URL == nil && len(rules.Routes) > 0:
		need = "the path, to tell whether the route is " + rules.Routes[0].Pattern
	case c.Method == "" && r.byMethod != "":
		need = "the method, to tell whether the route is " + r.byMethod
	case c.Host == "" && r.byHost != "":
		need = "the host, to tell whether the route is " + r.byHost
	}
	if c.Method = cmp.Or(c.Method, http.MethodGet); c.URL == nil {
		c.URL = &url.URL{Path: "/"}
	}
	if need == "" {
		return nil
	}
	_ = c.Route() // a rejection is recorded under the rules
	c.Match = policy.Match{}
	return g.lacks(c, q, need)
}
