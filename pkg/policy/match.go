package policy

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// unrouted is the route of requests that match none.
var unrouted = &Route{CU: 1}

// A Match is what the policy asks of one request. Decide by its fields, not those of Route: an oddly spelt path takes
// the dearest cost and all the limits of the routes that it could reach.
type Match struct {
	// Route labels the request. It is never nil: its Pattern is empty when no route matches.
	Route *Route
	// Limits apply on top of the plan's.
	Limits []*Limit
	// Public and Exempt hold only if they do however the path is read.
	Public, Exempt bool
	// JSONRPC says that Quote needs the body. ReadsBody says that Quote or one of Limits does.
	JSONRPC, ReadsBody bool

	path string // of a plain request that reaches only Route
	hits []hit  // of any other
}

// A hit is a route that one reading of the path reaches.
type hit struct {
	route *Route
	path  string
	sent  string // path with the client's own escapes, for the literal reading
}

// Match finds a request's route, as [net/http.ServeMux] would, and any other that a laxer upstream could take it for.
// It does not allocate for a plain path that reaches one route. An error means that the path is unsafe to forward:
// answer 400 with its text.
func (p *Policy) Match(method, host string, u *url.URL) (m Match, err error) {
	err = p.MatchInto(&m, method, host, u)
	return m, err
}

// MatchInto is Match for a caller that keeps the result, which it saves copying.
func (p *Policy) MatchInto(m *Match, method, host string, u *url.URL) (err error) {
	if m.Route != nil { // it has been used
		*m = Match{}
	}
	if len(p.Routes) == 0 {
		m.Route = unrouted
		return nil
	}
	if isPlain(u) {
		s := search{method: method, path: u.Path}
		exact := p.router.find(&s, host)
		switch r := s.routes[0]; s.found {
		case 0:
			m.Route = unrouted
			return nil
		case 1:
			m.Route, m.Limits, m.path = r, r.Limits, u.Path
			m.Public, m.Exempt, m.JSONRPC, m.ReadsBody = exact && r.Public, exact && r.Exempt, r.JSONRPC != nil, r.readsBody
			return nil
		}
	}
	*m, err = p.matchReadings(method, host, u)
	return err
}

func (p *Policy) matchReadings(method, host string, u *url.URL) (Match, error) {
	if u.Opaque != "" {
		return Match{}, errors.New("the request's target is not a path")
	}
	sent := sentPath(u)
	paths, err := readings(sent)
	if err != nil {
		return Match{}, err
	}
	m := Match{Route: unrouted, Public: true, Exempt: true}
	reach := func(routed, path, sent string) {
		s := search{method: method, path: routed}
		if !p.router.find(&s, host) {
			m.Public, m.Exempt = false, false
		}
		if s.found == 0 {
			m.add(hit{route: unrouted})
		}
		for _, r := range s.routes[:s.found] {
			m.add(hit{r, path, sent})
		}
	}
	reach(paths[0], paths[0], sent)
	// Some servers route before they decode, and then decode only the wildcards.
	if u.RawPath != "" {
		reach(keepNeedlessEscapes(sent), paths[0], sent)
	}
	for _, path := range paths[1:] {
		reach(path, path, "")
	}
	m.Public = m.Public && !m.Exempt
	return m, nil
}

func (m *Match) add(h hit) {
	r := h.route
	m.hits = append(m.hits, h)
	if r != unrouted && (m.Route == unrouted || r.CU > m.Route.CU) {
		m.Route = r
	}
	for _, l := range r.Limits {
		if !slices.Contains(m.Limits, l) {
			m.Limits = append(m.Limits, l)
		}
	}
	m.Public = m.Public && (r.Public || r.Exempt)
	m.Exempt = m.Exempt && r.Exempt
	m.JSONRPC = m.JSONRPC || r.JSONRPC != nil
	m.ReadsBody = m.ReadsBody || r.readsBody
}

// PathValue returns the decoded value of a wildcard, or "". Where readings of the path differ it takes the most
// liberal, so that "7", "%37" and "7;x" are one subject.
func (m *Match) PathValue(name string) string {
	if name == "" {
		return ""
	}
	if m.hits == nil {
		value, _ := m.Route.pattern.value(m.path, name)
		return value
	}
	for _, h := range slices.Backward(m.hits) {
		if value, ok := h.route.pattern.value(h.path, name); ok {
			return strings.ReplaceAll(value, escapedSlash, "/")
		}
	}
	return ""
}
