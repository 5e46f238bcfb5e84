// Package inbound is the HTTP around a decision, which the middleware and the gateways share: screening a client's
// headers, reading its body, and wording a refusal.
package inbound

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// An Arrival is what routing found out about a request.
type Arrival struct {
	// Preflight marks a CORS preflight, which is routed as the request that it asks about.
	Preflight bool
	Upgrade   bool
	// Lookalike says that a header was dropped because a server that reads _ as - would take it for one that counts.
	Lookalike bool
}

// Route routes c's request. It removes whatever would let a client speak for Weir, or show the upstream another value
// than the one that was counted.
func Route(c *decide.Check) (a Arrival, p *problem.Problem) {
	method := c.Method
	if method == http.MethodOptions && c.Header.Get("Origin") != "" {
		if asked := c.Header.Get("Access-Control-Request-Method"); asked != "" {
			method, a.Preflight = asked, true
		}
	}
	if p := c.RouteAs(method); p != nil {
		return a, p
	}
	var overrides []string
	for name, values := range c.Header {
		if c.Note(name, values); name == "" {
			continue
		}
		switch initial := name[0]; {
		case name == "Upgrade":
			a.Upgrade = true
		case c.Rules.Mimics(name):
			a.Lookalike = true
			delete(c.Header, name)
		case initial == 'X' && isOverride(name):
			overrides = append(overrides, values...)
		case name == "Connection":
			// A proxy removes the headers that Connection names.
			RemoveTokens(c.Header, name, values, func(token string) bool {
				return isWeirHeader(token) || c.Rules.ReadsHeader(http.CanonicalHeaderKey(token))
			})
		case (initial == 'W' || initial == 'w') && isWeirHeader(name):
			delete(c.Header, name)
		}
	}
	switch {
	case overrides == nil:
	case a.Preflight: // it is free, and has no key
		p = notPreflight
	case leadsElsewhere(c, overrides):
		p = otherRoute
	}
	return a, p
}

// leadsElsewhere reports whether the request's price would depend on whether the upstream honours a method override.
func leadsElsewhere(c *decide.Check, overrides []string) bool {
	method := overrides[0]
	m, err := c.Rules.Match(strings.ToUpper(method), c.Host, c.URL)
	return err != nil || m.Route != c.Match.Route || strings.Contains(method, ",") || len(slices.Compact(overrides)) > 1
}

// isWeirHeader allows for servers that read _ as -.
func isWeirHeader(name string) bool {
	return len(name) > 4 && (name[4] == '-' || name[4] == '_') && strings.EqualFold(name[:4], "Weir")
}

// isOverride allows for those servers too.
func isOverride(name string) bool {
	return slices.ContainsFunc(overrideHeaders, func(override string) bool {
		return len(name) == len(override) && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), override)
	})
}

var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

var (
	otherRoute   = problem.New(http.StatusBadRequest, "The method override leads to another route. Send the request with that method.")
	notPreflight = problem.New(http.StatusBadRequest, "A CORS preflight must have no method override.")
)
