package policy_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/weirmeter/weir/pkg/policy"
)

// request reads "METHOD [HOST]/TARGET" as a server would.
func request(t testing.TB, line string) (method, host string, u *url.URL) {
	t.Helper()
	method, rest, _ := strings.Cut(line, " ")
	host, target, _ := strings.Cut(rest, "/")
	u, err := url.ParseRequestURI("/" + target)
	if err != nil {
		t.Fatal(err)
	}
	return method, host, u
}

func match(t testing.TB, p *policy.Policy, line string) policy.Match {
	t.Helper()
	m, err := p.Match(request(t, line))
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return m
}

// terms sums up a match as its cost, its limits and its privileges.
func terms(m policy.Match) string {
	q, _ := m.Quote(nil)
	words := []string{fmt.Sprint(q.CU)}
	for _, l := range m.Limits {
		words = append(words, l.Name)
	}
	if m.Public {
		words = append(words, "public")
	}
	if m.Exempt {
		words = append(words, "exempt")
	}
	return strings.Join(words, " ")
}

const site = `routes:
  - {match: GET /v1/a, cu: 80, limits: [{name: a, concurrent: 1}]}
  - {match: GET /v1/a/, cu: 2}
  - {match: GET /v1/tasks, cu: 70}
  - {match: /admin/, cu: 50, limits: [{name: staff, concurrent: 1}]}
  - {match: /admin/free, cu: 0, limits: [{name: free, concurrent: 1}]}
  - {match: /zero, cu: 0}
  - {match: GET /status, exempt: true}
  - {match: /static/, exempt: true}
  - {match: /static/report, cu: 9}
  - {match: "/open/{id}", public: true, limits: [{name: open, concurrent: 1, by: "path:id"}]}
  - {match: api.test/dear, cu: 30}`

func TestSpellings(t *testing.T) {
	p := parse(t, site)
	for want, lines := range map[string][]string{
		"80 a": {
			"GET /v1/a", "HEAD /v1/a", "get /v1/a", "GET /v1/a?x=1", "GET /v1/a/", "GET /V1/a", "GET /V1/A/", "GET /v1//a", "GET //v1/a",
			"GET /v1/./a", "GET /v1/a/.", "GET /v1/a//", "GET /v1/%61", "GET /v1/%41", "GET /v1%2Fa", "GET /v1%2fa", "GET /v1/%2e/a",
			`GET /v1\a`, "GET /v1%5Ca", "GET /v1/a;x=1", "GET /v1;x/a", "GET /v1/a%3Bx", "GET /v1/a%20", "GET /v1/a%09", "GET /v1/a%C2%A0",
			"GET /v1/a#x", "GET /v1/a%3Fx", "GET /v1/%2561", "GET /v1;x%2Fy/a", `GET /V1;x\./%41/`, `GET /v1%2Fa;"`,
		},
		"70":            {"GET /v1/ta%C5%BF%E2%84%AAs"},
		"2":             {"GET /v1/a/b", "GET /v1/a/b..c/.d"},
		"50 staff":      {"GET /admin", "PUT /ADMIN/x", "GET /admin/x;y"},
		"0 free":        {"GET /admin/free", "GET /ADMIN/free"},
		"50 free staff": {"GET /admin/FREE", "GET /admin/%66ree", "GET /admin/free/"},
		"50 staff free": {"GET /admin/free;x"},
		"0":             {"GET /zero", "GET /ZERO/"},
		"1":             {"GET /", "POST /v1/a", "GET /zero;x", "GET /%7Aero", "GET /%73tatus", "GET /STATUS", "GET /status/", "get /status", "GET //status", "GET /status;x", "GET /static", "GET /dear"},
		"1 exempt":      {"GET /status", "HEAD /status", "GET /static/%61", "GET /static/a%20b", "GET /static//a;b", "GET /static/.hidden"},
		"9":             {"GET /static/Report", "GET /static/report/", "GET /static//report", "GET /static/report;x"},
		"1 open public": {"GET /open/7", "GET /open/A%20b", "GET /open/7;x"},
		"1 open":        {"GET /Open/7", "GET /%6Fpen/7", "GET /open/7/", "GET /open/7%2F8"},
		"30":            {"GET api.test/dear", "GET api.test:8080/dear", "GET API.test./dear"},
	} {
		for _, line := range lines {
			equal(t, line, terms(match(t, p, line)), want)
		}
	}
}

func TestUnsafePathsAreRefused(t *testing.T) {
	p := parse(t, site)
	for _, target := range []string{
		"/static/../v1/a", "/static/%2e%2E/v1/a", "/static/..%2Fv1/a", `/static/..\v1/a`, "/static/..;/v1/a", "/static/%252e%252e/v1/a",
		"/static/..", "/v1/a%00", "/static//" + strings.Repeat("a", 9000), `/a//./b%2Fc\d/e%20/%2541/f;g/h%23`, "http:v1/a",
	} {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			t.Fatal(err)
		}
		if m, err := p.Match("GET", "", u); err == nil {
			t.Errorf("%.50s: got %s, want an error", target, terms(m))
		}
	}
	equal(t, "with no routes", terms(match(t, parse(t, "plans: {}"), "GET /a/../b")), "1")
}

func TestSpellingsOfAWildcardAreOneSubject(t *testing.T) {
	p := parse(t, site)
	for _, line := range []string{"GET /open/7", "GET /open/%37", "GET /OPEN/7/", "GET /open//7", "GET /open/7;x", "GET /open/7%20", "GET /open/7%2F"} {
		m := match(t, p, line)
		equal(t, line, m.PathValue("id"), "7")
		equal(t, line, m.PathValue("other"), "")
	}
}

func TestRewrite(t *testing.T) {
	p := parse(t, `
identify: {key: "path:key"}
routes:
  - {match: "/v2/{key}", rewrite: /}
  - {match: "/v2/{key}/files/{rest...}"}
  - {match: "/doc/{id}", rewrite: "/my docs/{id}.json"}
  - {match: /old/, rewrite: /new}
  - {match: /}`)
	for from, want := range map[string]string{
		"/v2/SECRET?a=1":             "/?a=1",
		"/V2/SECRET/":                "/",
		"/v2//SECRET":                "/",
		"/v2%2FSECRET":               "/",
		"/v2/SECRET/files/a%2Fb/%3B": "/v2/files/a%2Fb/%3B",
		"/v2/SECRET/files/":          "/v2/files/",
		"/doc/a%3Fb":                 "/my%20docs/a%3Fb.json",
		"/doc/%C3%A9":                "/my%20docs/%C3%A9.json",
		"/old/a/b":                   "/new/a/b",
		"/other":                     "/other",
	} {
		m := match(t, p, "GET "+from)
		_, _, u := request(t, "GET "+from)
		equal(t, from, []any{m.Rewrite(u), u.RequestURI()}, []any{from != want, want})
	}
}

func pick(r *rand.Rand, words ...string) string { return words[r.IntN(len(words))] }

// randomSite returns a policy and a ServeMux with the same routes. Each has its own limit, named for its place.
func randomSite(t *testing.T, r *rand.Rand) (*policy.Policy, *http.ServeMux) {
	mux, src := http.NewServeMux(), "routes:\n"
	for i := range 12 {
		pattern := pick(r, "", "", "GET ", "HEAD ", "POST ") + pick(r, "", "", "", "h.test")
		for depth := range r.IntN(3) {
			pattern += "/" + pick(r, "a", "b", fmt.Sprintf("{w%d}", depth))
		}
		pattern += "/" + pick(r, "a", "b", "{w2}", "", "{w2...}", "{$}")
		func() {
			defer func() { _ = recover() }() // a conflict
			mux.Handle(pattern, http.NotFoundHandler())
			src += fmt.Sprintf("- {match: %q, cu: %d, public: %t, limits: [{name: l%d, concurrent: 1, by: ip}]}\n", pattern, r.IntN(50), i%2 == 0, i)
		}()
	}
	return parse(t, src), mux
}

// serve returns the route that the mux picks, or nil, and the request with its wildcards set.
func serve(p *policy.Policy, mux *http.ServeMux, method, host, target string) (*policy.Route, *http.Request) {
	req, w := &http.Request{Method: method, Host: host, URL: &url.URL{Path: target}}, httptest.NewRecorder()
	mux.ServeHTTP(w, req)
	i := slices.IndexFunc(p.Routes, func(r *policy.Route) bool { return r.Pattern == req.Pattern })
	if i < 0 || w.Code != http.StatusNotFound { // a redirect reaches no handler
		return nil, req
	}
	return p.Routes[i], req
}

func TestMatchAgreesWithServeMux(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	exact := 0
	for range 150 {
		p, mux := randomSite(t, r)
		for range 60 {
			method, host, target := pick(r, "GET", "HEAD", "POST", "PUT"), pick(r, "h.test", "h.test:80", "x.test"), ""
			for range 1 + r.IntN(4) {
				target += "/" + pick(r, "a", "b", "c")
			}
			target = pick(r, target, target, target, target+"/", "/")
			toggled := target + "/"
			if strings.HasSuffix(target, "/") {
				toggled = path.Clean(target)
			}
			want, req := serve(p, mux, method, host, target)
			near, _ := serve(p, mux, method, host, toggled)
			line := method + " " + host + target
			m := match(t, p, line)
			switch {
			case want == nil && near == nil:
				if m.Route.Pattern != "" && req.Pattern == "" || m.Public && req.Pattern == "" {
					t.Fatalf("%s\n%s: got %q, want no route", p.Source, line, m.Route.Pattern)
				}
			case want == near:
				exact++
				equal(t, line, []any{m.Route, m.Limits, m.Public}, []any{want, want.Limits, want.Public})
				for _, name := range []string{"w0", "w1", "w2"} {
					equal(t, line, m.PathValue(name), req.PathValue(name))
				}
			case want != nil:
				holds(t, line, m, want)
			}
			if t.Failed() {
				t.Fatalf("%s", p.Source)
			}
		}
	}
	if exact < 1000 {
		t.Errorf("only %d requests had one route", exact)
	}
}

// holds checks that a match asks no less than a route that the upstream could pick.
func holds(t testing.TB, line string, m policy.Match, r *policy.Route) {
	t.Helper()
	q, _ := m.Quote(nil)
	missing := slices.ContainsFunc(r.Limits, func(l *policy.Limit) bool { return !slices.Contains(m.Limits, l) })
	if q.CU < r.CU || missing || m.Public && !r.Public && !r.Exempt || m.Exempt && !r.Exempt {
		t.Errorf("%s could reach %q, but got %s", line, r.Pattern, terms(m))
	}
}

// upstreams are ways that servers turn a decoded path into the one that they route.
var upstreams = []func(string) string{
	func(p string) string { return p },
	strings.ToLower,
	func(p string) string { return strings.ToLower(strings.ReplaceAll(p, `\`, "/")) },
	func(p string) string {
		parts := strings.Split(p, "/")
		for i := range parts {
			parts[i], _, _ = strings.Cut(parts[i], ";")
		}
		return strings.Join(parts, "/")
	},
}

func holdsForEveryUpstream(t testing.TB, p *policy.Policy, mux *http.ServeMux, u *url.URL) {
	t.Helper()
	m, err := p.Match("GET", "h.test", u)
	if err != nil {
		return
	}
	for _, upstream := range upstreams {
		target := upstream(u.Path)
		clean := path.Clean(target)
		if strings.HasSuffix(target, "/") && clean != "/" {
			clean += "/"
		}
		if r, _ := serve(p, mux, "GET", "h.test", clean); r != nil && !strings.HasSuffix(target, "/.") {
			holds(t, u.String(), m, r)
		}
	}
}

func TestNoSpellingIsCheaper(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		p, mux := randomSite(t, r)
		for range 40 {
			target := "/"
			for range 1 + r.IntN(3) {
				target += pick(r, "a", "b", "c", "A", "%62", "a;x", ".", "%2e", "") + pick(r, "/", "/", "/", "%2F", `\`)
			}
			_, _, u := request(t, "GET "+target+pick(r, "", "a", "B", "b;x"))
			if holdsForEveryUpstream(t, p, mux, u); t.Failed() {
				t.Fatalf("%s", p.Source)
			}
		}
	}
}

func FuzzMatch(f *testing.F) {
	p, mux := parse(f, site+"\n  - {match: '/k/{a}/{b...}', rewrite: '/{b}/{a}'}"), http.NewServeMux()
	for _, r := range p.Routes {
		mux.Handle(r.Pattern, http.NotFoundHandler())
	}
	for _, seed := range []string{"/v1/a", "/V1//a;x/", `/static/%2e\report`, "/k/a%2Fb/%25", "/admin/free/.", "*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		holdsForEveryUpstream(t, p, mux, u)
		if m, err := p.Match("GET", "", u); err == nil && m.Rewrite(u) && !strings.HasPrefix(u.Path, "/") {
			t.Errorf("%q was rewritten to %q", target, u.Path)
		}
	})
}

func manyRoutes(n int) string {
	var src strings.Builder
	src.WriteString("routes:\n")
	for i := range n {
		fmt.Fprintf(&src, "- {match: 'GET /api/v1/things%d/{id}', cu: 2}\n", i)
	}
	return src.String()
}

func TestPlainPathsDoNotAllocate(t *testing.T) {
	p := parse(t, manyRoutes(500)+"- {match: 'h.test/{id}'}")
	for _, line := range []string{"GET /api/v1/things77/0xAB", "GET /API/v1/things7/a.b/", "GET /none", "GET h.test:80/x"} {
		method, host, u := request(t, line)
		equal(t, line, testing.AllocsPerRun(100, func() {
			m, _ := p.Match(method, host, u)
			_, _ = m.Quote(nil)
			m.PathValue("id")
			m.Rewrite(u)
		}), 0.0)
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, c := range []struct{ name, src, line string }{
		{"no routes", "plans: {}", "GET /api/v1/things77/42"},
		{"5 routes", manyRoutes(5), "GET /api/v1/things3/42"},
		{"500 routes", manyRoutes(500), "GET /api/v1/things77/42"},
		{"5000 routes", manyRoutes(5000), "GET /api/v1/things77/42"},
		{"escaped path", manyRoutes(500), "GET /api/v1/things77/a%20b"},
		{"odd path", manyRoutes(500), "GET /api//v1/things77/42;x"},
	} {
		p := parse(b, c.src)
		method, host, u := request(b, c.line)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := p.Match(method, host, u); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
