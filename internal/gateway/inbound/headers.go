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

// Preflight returns the method that a CORS preflight asks about, or else the request's own.
func Preflight(r *decide.Request) (method string, preflight bool) {
	if r.Method == http.MethodOptions && r.Header.Get("Origin") != "" {
		if method = r.Header.Get("Access-Control-Request-Method"); method != "" {
			return method, true
		}
	}
	return r.Method, false
}

// isWeirHeader allows for servers that read _ as -.
func isWeirHeader(name string) bool {
	return len(name) > 4 && (name[4] == '-' || name[4] == '_') && strings.EqualFold(name[:4], "Weir")
}

// isOverride allows for those servers too.
func isOverride(name string) bool {
	for _, override := range [...]string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
		if len(name) == len(override) && name[0] == 'X' && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), override) {
			return true
		}
	}
	return false
}

// Screen removes whatever would let a client speak for Weir, or show the upstream another value than the one
// that was counted. It reports whether the request asks for an upgrade, and any methods that it asks to be taken for.
func Screen(h http.Header, rules *decide.Rules) (upgrade bool, overrides []string) {
	for name, values := range h {
		switch {
		case name == "Upgrade":
			upgrade = true
		case isOverride(name):
			overrides = append(overrides, values...)
		case name == "Connection":
			// A proxy removes the headers that Connection names.
			RemoveTokens(h, name, values, func(token string) bool {
				return isWeirHeader(token) || rules.ReadsHeader(http.CanonicalHeaderKey(token))
			})
		case isWeirHeader(name) || rules.Mimics(name):
			delete(h, name)
		}
	}
	return upgrade, overrides
}

var (
	otherRoute   = problem.New(http.StatusBadRequest, "The method override leads to another route. Send the request with that method.")
	notPreflight = problem.New(http.StatusBadRequest, "A CORS preflight must have no method override.")
)

// CheckOverrides refuses a request whose price would depend on whether the upstream honours a method override.
func CheckOverrides(c *decide.Check, overrides []string) *problem.Problem {
	if _, preflight := Preflight(&c.Request); preflight { // it is free, and has no key
		return notPreflight
	}
	method := overrides[0]
	m, err := c.Rules.Match(strings.ToUpper(method), c.Host, c.URL)
	if err != nil || m.Route != c.Match.Route || strings.Contains(method, ",") || len(slices.Compact(overrides)) > 1 {
		return otherRoute
	}
	return nil
}

// RemoveTokens takes the tokens that match out of a comma-separated header.
func RemoveTokens(h http.Header, name string, lines []string, matches func(string) bool) {
	if len(lines) == 1 && (lines[0] == "keep-alive" || lines[0] == "close") {
		return
	}
	tokens := strings.FieldsFunc(strings.Join(lines, ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	switch kept := slices.DeleteFunc(tokens, matches); len(kept) {
	case 0:
		delete(h, name)
	case len(tokens):
	default:
		h[name] = []string{strings.Join(kept, ", ")}
	}
}
