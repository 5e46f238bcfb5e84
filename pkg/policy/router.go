package policy

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A router is a trie of path segments with their letter case folded, so that one walk finds both the route that
// ServeMux would pick and those that a laxer server would. It is empty for a policy with no routes.
type router struct {
	hosts   map[string]*node // by folded host
	anyHost *node
}

type node struct {
	literals map[string]*node
	longest  int // of the literals
	wildcard *node
	// Routes whose pattern stops here, adds {$}, or takes whatever follows. Narrower methods come first.
	end, slash, remainder []*Route
}

// add inserts a route, unless it returns another that differs from it only in letter case.
func (t *router) add(r *Route) (twin *Route) {
	if t.anyHost == nil {
		t.anyHost, t.hosts = new(node), map[string]*node{}
	}
	n := t.anyHost
	if r.pattern.host != "" {
		n = branch(t.hosts, hostKey(r.pattern.host))
	}
	routes := &n.end
	for _, s := range r.pattern.segments {
		switch s.kind {
		case literal:
			if n.literals == nil {
				n.literals = map[string]*node{}
			}
			key := fold(s.text)
			n.longest = max(n.longest, len(key))
			n = branch(n.literals, key)
			routes = &n.end
		case wildcard:
			if n.wildcard == nil {
				n.wildcard = new(node)
			}
			n = n.wildcard
			routes = &n.end
		case slash:
			routes = &n.slash
		case remainder:
			routes = &n.remainder
		}
	}
	for _, other := range *routes {
		if other.pattern.method == r.pattern.method {
			return other
		}
	}
	*routes = append(*routes, r)
	breadth := func(r *Route) int { return slices.Index([]string{http.MethodGet, ""}, r.pattern.method) }
	slices.SortStableFunc(*routes, func(a, b *Route) int { return breadth(a) - breadth(b) })
	return nil
}

func hostKey(host string) string { return fold(strings.TrimSuffix(host, ".")) }

func branch(nodes map[string]*node, key string) *node {
	if nodes[key] == nil {
		nodes[key] = new(node)
	}
	return nodes[key]
}

// laxity is the set of differences that a server must overlook to send a request to a route.
type laxity uint8

const (
	laxCase laxity = 1 << iota
	laxSlash
	laxMethod
	laxHost
	laxities = 1 << iota
)

// A search collects, for every laxity, the route that a server so lax would pick.
type search struct {
	method, path string
	routes       [laxities]*Route
	needs        [laxities]laxity
	found        int
}

// find visits routes from the most specific on. It reports whether the last that it found matches exactly.
func (t *router) find(s *search, host string) bool {
	if len(t.hosts) > 0 {
		if strings.Contains(host, ":") {
			if name, _, err := net.SplitHostPort(host); err == nil {
				host = name
			}
		}
		if n := t.hosts[hostKey(host)]; n != nil && s.walk(n, s.path, host) {
			return true
		}
	}
	return s.walk(t.anyHost, s.path, "")
}

func (s *search) walk(n *node, rest, host string) bool {
	switch rest {
	case "":
		return s.try(n.end, host, 0) || s.try(n.slash, host, laxSlash) || s.try(n.remainder, host, laxSlash)
	case "/":
		return s.try(n.slash, host, 0) || s.try(n.end, host, laxSlash) || s.try(n.remainder, host, 0)
	}
	part, rest := nextSegment(rest)
	if child := n.child(part); child != nil && s.walk(child, rest, host) {
		return true
	}
	return n.wildcard != nil && s.walk(n.wildcard, rest, host) || s.try(n.remainder, host, 0)
}

func (n *node) child(part string) *node {
	if len(part) > n.longest*utf8.UTFMax {
		return nil
	}
	if child := n.literals[part]; child != nil {
		return child
	}
	var buf [128]byte
	return n.literals[string(appendFolded(buf[:0], part))]
}

// try keeps each route unless every server that would take it has taken an earlier one.
func (s *search) try(routes []*Route, host string, needs laxity) (exact bool) {
	for _, r := range routes {
		needs, p := needs, &r.pattern
		if !covers(p.method, s.method) {
			if !covers(p.method, strings.ToUpper(s.method)) {
				continue
			}
			needs |= laxMethod
		}
		if p.host != host {
			needs |= laxHost
		}
		if !p.sameCase(s.path) {
			needs |= laxCase
		}
		if slices.ContainsFunc(s.needs[:s.found], func(earlier laxity) bool { return earlier&^needs == 0 }) {
			continue
		}
		s.routes[s.found], s.needs[s.found] = r, needs
		s.found++
		if needs == 0 {
			return true
		}
	}
	return false
}

func covers(pattern, method string) bool {
	return pattern == "" || pattern == method || pattern == http.MethodGet && method == http.MethodHead
}

// foldRune goes through upper case so that ſ and ı meet s and i, as they do for some upstreams.
func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func fold(s string) string { return strings.Map(foldRune, s) }

func appendFolded(dst []byte, s string) []byte {
	for _, r := range s {
		dst = utf8.AppendRune(dst, foldRune(r))
	}
	return dst
}
