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

// An Asker is a kind of program that puts questions.
type Asker struct {
	// Lacking ends the sentence "The route needs X, ...", and LackingStatus is that problem's status.
	Lacking       string
	LackingStatus int
	// Forwards says that it sends the request on to an upstream, and Rewrites that it can apply [Answer.URI] first.
	Forwards, Rewrites bool
	// LosesSlashes says that its rewrite decodes %2F, which could lead the upstream to another route.
	LosesSlashes bool
	// WantsStanding asks for [Answer.Standing].
	WantsStanding bool
}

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

// braces are escaped since Caddy would expand a client's {placeholder} in the query.
var braces = strings.NewReplacer("{", "%7B", "}", "%7D")

// upstreamURI returns the path and query that the upstream is to get, or "" for the client's own. It fails if the key
// would reach the upstream, or a rewrite would not.
func (g *Gateway) upstreamURI(c *decide.Check, q *Question) (string, *problem.Problem) {
	for _, source := range c.Rules.Identify.Key {
		name := source.Name
		if source.Kind == policy.Bearer {
			name = "Authorization"
		} else if source.Kind != policy.Header {
			continue
		}
		if q.Strips != nil && !c.Rules.Identify.Forward && c.Header[name] != nil && !q.Strips(name) {
			return "", g.lacks(c, q, "the header "+name+" kept from the upstream")
		}
	}
	switch queryChanged := c.StripKey(); {
	case !c.Match.Rewrite(c.URL) && !queryChanged:
		return "", nil
	case !q.Asker.Rewrites:
		return "", g.lacks(c, q, "its path or query rewritten for the upstream")
	case q.Asker.LosesSlashes && strings.Contains(strings.ToUpper(c.URL.RawPath), "%2F"):
		return "", g.lacks(c, q, "an escaped slash kept in its rewritten path")
	}
	return braces.Replace(c.URL.RequestURI()), nil
}

var badTarget = problem.New(http.StatusBadRequest, "The path must start with / and have valid escapes.")

// ParseTarget reads a path and query as a client sent them. It returns nil for an empty one.
func ParseTarget(target string) (*url.URL, *problem.Problem) {
	if target == "" {
		return nil, nil
	}
	u, err := url.ParseRequestURI(target)
	if err != nil || target[0] != '/' {
		return nil, badTarget // the error would quote the path, which may hold a key
	}
	return u, nil
}

// Listed returns a test for the header names in a comma-separated list.
func Listed(list string) func(name string) bool {
	return func(name string) bool {
		for item := range strings.SplitSeq(list, ",") {
			if strings.EqualFold(strings.TrimSpace(item), name) {
				return true
			}
		}
		return false
	}
}
