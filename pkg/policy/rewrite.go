package policy

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Rewrite sets the path of u to the one that the upstream is to see, and reports whether the route has a rewrite.
// A route with a key in its path always has one, unless identify.forward is set.
func (m *Match) Rewrite(u *url.URL) bool {
	return (m.hits != nil || m.Route.rewrite != nil) && m.rewrite(u)
}

func (m *Match) rewrite(u *url.URL) bool {
	h := m.rewriter()
	if h.route == nil {
		return false
	}
	if h.sent == "" {
		h.sent = escapeReading(h.path)
	}
	var raw strings.Builder
	for _, s := range h.route.rewrite {
		if s.kind != literal {
			s.text, _ = h.route.pattern.value(h.sent, s.text)
		}
		raw.WriteString(s.text)
	}
	u.RawPath = raw.String()
	u.Path, _ = url.PathUnescape(u.RawPath) // every piece is validly escaped
	return true
}

// rewriter returns the first hit with a rewrite, so that no spelling carries a key to the upstream.
func (m *Match) rewriter() hit {
	if m.hits == nil && m.Route.rewrite != nil {
		return hit{route: m.Route, path: m.path}
	}
	for _, h := range m.hits {
		if h.route.rewrite != nil {
			return h
		}
	}
	return hit{}
}

func escapeReading(path string) string {
	return strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), "%00", "%2F")
}

var templatePiece = regexp.MustCompile(`\{[^{}]+\}|[^{}]+|.`)

// compileRewrite turns a template into pieces to join: escaped literals, slashes included, and wildcards.
func compileRewrite(template string, p *pattern) ([]segment, error) {
	if _, err := url.PathUnescape(template); err != nil || !strings.HasPrefix(template, "/") || strings.ContainsAny(template, "?#") {
		return nil, fmt.Errorf("rewrite %q must be a path that starts with /, with valid escapes and no query", template)
	}
	var pieces []segment
	for _, piece := range templatePiece.FindAllString(template, -1) {
		name := strings.TrimSuffix(strings.Trim(piece, "{}"), "...")
		switch {
		case !strings.ContainsAny(piece, "{}"):
			pieces = append(pieces, segment{literal, escapeReading(mapSegments(piece, decodeSegment))})
		case name == "":
			return nil, fmt.Errorf("rewrite %q has a brace that is not part of a {wildcard}", template)
		case p.index(name) < 0:
			return nil, fmt.Errorf("rewrite uses {%s}, but the pattern has no such wildcard", name)
		default:
			pieces = append(pieces, segment{wildcard, name})
		}
	}
	if p.index("") >= 0 { // a subtree keeps what follows it
		if !strings.HasSuffix(template, "/") {
			pieces = append(pieces, segment{literal, "/"})
		}
		pieces = append(pieces, segment{kind: wildcard})
	}
	return pieces, nil
}

// rewriteWithout returns the rewrite that drops the named wildcards and changes nothing else.
func rewriteWithout(p *pattern, names []string) []segment {
	var pieces []segment
	for _, s := range p.segments {
		switch {
		case s.kind == literal || s.kind == slash:
			pieces = append(pieces, segment{literal, escapeReading("/" + s.text)})
		case !slices.Contains(names, s.text):
			pieces = append(pieces, segment{literal, "/"}, s)
		}
	}
	if pieces == nil {
		return []segment{{literal, "/"}}
	}
	return pieces
}
