package enforcer

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// preflightFor returns the method that a CORS preflight asks about, or else the request's own.
func preflightFor(r *http.Request) (method string, preflight bool) {
	if r.Method == http.MethodOptions && r.Header.Get("Origin") != "" {
		if method = r.Header.Get("Access-Control-Request-Method"); method != "" {
			return method, true
		}
	}
	return r.Method, false
}

func dropBody(r *http.Request) {
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, 0, nil
	delete(r.Header, "Content-Length")
	delete(r.Header, "Expect")
}

// isWeirHeader allows for servers that read _ as -.
func isWeirHeader(name string) bool {
	return len(name) > 4 && (name[4] == '-' || name[4] == '_') && strings.EqualFold(name[:4], "Weir")
}

// screenHeaders removes whatever would let a client speak for Weir, or show the upstream another value than the one
// that was counted. It reports whether the request asks for an upgrade, and any methods that it asks to be taken for.
func screenHeaders(h http.Header, rules *decide.Rules) (upgrade bool, overrides []string) {
	for name, values := range h {
		switch {
		case name == "Upgrade":
			upgrade = true
		case name == "X-Http-Method-Override" || name == "X-Http-Method" || name == "X-Method-Override":
			overrides = append(overrides, values...)
		case name == "Connection":
			// A proxy removes the headers that Connection names.
			removeTokens(h, name, values, func(token string) bool {
				return isWeirHeader(token) || rules.ReadsHeader(http.CanonicalHeaderKey(token))
			})
		case isWeirHeader(name) || rules.Mimics(name):
			delete(h, name)
		}
	}
	return upgrade, overrides
}

var otherRoute = problem.New(http.StatusBadRequest, "The method override leads to another route. Send the request with that method.")

// checkOverrides refuses a request whose price would depend on whether the upstream honours a method override.
func checkOverrides(c *decide.Check, overrides []string) *problem.Problem {
	method := overrides[0]
	m, err := c.Rules.Match(strings.ToUpper(method), c.Host, c.URL)
	if err != nil || m.Route != c.Match.Route || strings.Contains(method, ",") || len(slices.Compact(overrides)) > 1 {
		return otherRoute
	}
	return nil
}

// removeTokens takes the tokens that match out of a comma-separated header.
func removeTokens(h http.Header, name string, lines []string, matches func(string) bool) {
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

// prepare turns the client's request into the upstream's.
func prepare(c *decide.Check, w *writer, r *http.Request) {
	queryChanged := w.enforcer.identify == nil && c.StripKey()
	if (c.Match.Rewrite(r.URL) || queryChanged) && r.RequestURI != "" {
		r.RequestURI = r.URL.RequestURI()
	}
	if w.spare[0], w.spare[1] = c.Caller(); w.spare[0] != "" {
		r.Header["Weir-Account"] = w.spare[0:1:1]
	}
	if w.spare[1] != "" {
		r.Header["Weir-Key-Id"] = w.spare[1:2:2]
	}
}
