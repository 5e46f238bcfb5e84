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
	if method == http.MethodOptions {
		method, a.Preflight = askedAbout(c.Header)
	}
	if p := c.RouteAs(method); p != nil {
		return a, p
	}
	s := screening{Arrival: a}
	for name, values := range c.Header {
		if c.Note(name, values); name != "" && (screened[name[0]] || c.Rules.MayMimic(name)) {
			s.screen(c, name, values)
		}
	}
	if s.overrides != nil {
		p = s.checkOverrides(c)
	}
	return s.Arrival, p
}

// askedAbout returns the method by which an OPTIONS request is routed.
//
//go:noinline
func askedAbout(h http.Header) (method string, preflight bool) {
	if asked := h.Get("Access-Control-Request-Method"); asked != "" && h.Get("Origin") != "" {
		return asked, true
	}
	return http.MethodOptions, false
}

// A screening is a pass over a request's headers.
type screening struct {
	Arrival
	overrides []string
}

// screened has the initial of each header that screen knows by name.
var screened = [256]bool{'C': true, 'U': true, 'W': true, 'w': true, 'X': true}

func (s *screening) screen(c *decide.Check, name string, values []string) {
	switch {
	case name == "Upgrade":
		s.Upgrade = true
	case c.Rules.Mimics(name):
		s.Lookalike = true
		delete(c.Header, name)
	case name[0] == 'X' && isOverride(name):
		s.overrides = append(s.overrides, values...)
	case name == "Connection":
		// A proxy removes the headers that Connection names.
		RemoveTokens(c.Header, name, values, func(token string) bool {
			return isWeirHeader(token) || c.Rules.ReadsHeader(http.CanonicalHeaderKey(token))
		})
	case isWeirHeader(name):
		delete(c.Header, name)
	}
}

//go:noinline
func (s *screening) checkOverrides(c *decide.Check) *problem.Problem {
	switch {
	case s.Preflight: // it is free, and has no key
		return notPreflight
	case leadsElsewhere(c, s.overrides):
		return otherRoute
	}
	return nil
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
