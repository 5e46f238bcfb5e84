package enforcer_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func TestBadKeysGet401(t *testing.T) {
	story(t, plan(twoAMinute), func(t *testing.T, a *app) {
		for _, header := range []string{"Accept: */*", "Authorization: Bearer secret-x", "Authorization: Basic secret-a", "Authorization: Bearersecret-a", "Authorization: Bearer\x01secret-a"} {
			w := a.expect(401, "GET /", header)
			expect.Equal(t, "type", w.Header().Get("Content-Type"), "application/problem+json")
			expect.Equal(t, "the body quotes the key", strings.Contains(w.Body.String(), "secret-"), false)
		}
		a.expect(400, "GET /", keyA, keyB)
		a.expect(200, "GET /", "Authorization: bearer  secret-a")
		a.expect(200, "GET /", "Authorization: Bearer secret-a\t")
		expect.Equal(t, "reached", a.reached.Load(), 2)
	})
}

func TestGuessingIsSlowed(t *testing.T) {
	story(t, plan(twoAMinute), func(t *testing.T, a *app) {
		for range 100 {
			a.expect(401, "GET /", "X-API-Key: the same mistake")
		}
		for i := range 29 {
			a.expect(401, "GET /", fmt.Sprint("X-API-Key: guess", i))
		}
		expect.Equal(t, "the wait", a.expect(429, "GET /", "X-API-Key: more").Header().Get("Retry-After"), "1")
		a.expect(200, "GET /", keyA)
		a.expect(401, "GET /")
		time.Sleep(time.Second)
		a.expect(401, "GET /", "X-API-Key: more")
		a.expect(429, "GET /", "X-API-Key: yet more")
	})
}

func TestUpstreamIsToldWhoCalledAndNotTheKey(t *testing.T) {
	src := plan() + `
identify: {key: ["path:key", bearer, "header:X-Key", "query:key"]}
routes:
  - {match: "/v2/{key}/blocks"}
  - {match: /status, exempt: true}
  - {match: /open, public: true}
`
	const acme = " map[Weir-Account:[acme] Weir-Key-Id:[a]]"
	forged := []string{"Weir-Account: x", "Weir_account: x", "weir-key_id: x", "Weir-Cost: 0", "Connection: weir-account"}
	story(t, src, func(t *testing.T, a *app) {
		for _, c := range []struct{ target, header, want string }{
			{"/v2/secret-a/blocks?x=1", "X-Key: secret-b", "/v2/blocks?x=1" + acme},
			{"/x?a=1&key=secret-a&b=%20&KEY=secret-a", "X-Key: ", "/x?a=1&b=%20" + acme},
			{"/x?key=secret-b", keyA, "/x" + acme},
			{"/x?key=secret-a", "Authorization: Basic eA==", "/x map[Authorization:[Basic eA==] Weir-Account:[acme] Weir-Key-Id:[a]]"},
			{"/status?key=secret-a", keyA, "/status map[]"},
			{"/open", "X-Key: secret-x", "/open map[]"},
			{"/open", keyA, "/open" + acme},
		} {
			a.expect(200, "GET "+c.target, append(forged, c.header)...)
			r := a.last.Load()
			expect.Equal(t, c.target, fmt.Sprint(r.URL, " ", r.Header), c.want)
			expect.Equal(t, "RequestURI", r.RequestURI, r.URL.String())
		}
	})
}

func TestForwardedKeyIsTheOneCharged(t *testing.T) {
	story(t, plan()+"identify: {forward: true}", func(t *testing.T, a *app) {
		a.expect(200, "GET /", keyA)
		expect.Equal(t, "Authorization", a.last.Load().Header.Get("Authorization"), "Bearer secret-a")
		a.expect(400, "GET /", keyA, keyC)
		a.expect(400, "GET /", keyA, "X-API-Key: secret-a", keyC)
	})
}

func TestPreflightNeedsNoKeyAndCarriesNoBody(t *testing.T) {
	const origin, asks = "Origin: https://shop.example", "Access-Control-Request-Method: POST"
	src := plan(twoAMinute) + `
identify: {key: ["path:key", bearer]}
routes: [{match: "POST /v2/{key}"}]`
	story(t, src, func(t *testing.T, a *app) {
		a.handle = func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
		expect.Equal(t, "the body passed on", a.expect(200, "OPTIONS /v2/secret-a work", origin, asks).Body.String(), "")
		expect.Equal(t, "the path", a.last.Load().URL.Path, "/v2")
		a.expect(401, "OPTIONS /", origin)
		a.expect(401, "OPTIONS /", asks)
		a.expect(401, "POST /", origin, asks)
		expect.Equal(t, "remaining", remaining(a.expect(200, "GET /", keyA)), "1")
	})
}

func TestBodyIsReadStrictlyAndHandedOnIntact(t *testing.T) {
	story(t, plan("{name: cu, cu: 1000, per: day}")+rpcRoute, func(t *testing.T, a *app) {
		a.handle = func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
		const call = ` { "method" : "c\u0061ll" } `
		w := a.expect(200, "POST /rpc "+call, keyA, "Content-Type: application/x-www-form-urlencoded")
		expect.Equal(t, "the body passed on", w.Body.String(), call)

		for _, body := range []string{`{"method":"free","method":"call"}`, `{"method":"free","METHOD":"call"}`, `{"method":"free"}{"method":"call"}`, `[`} {
			expect.Equal(t, "remaining", remaining(a.expect(400, "POST /rpc "+body, keyA)), "974")
		}
		for _, header := range []string{
			"Content-Encoding: gzip", "Content-Type: application/json; charset=utf-7",
			"Content-Type: multipart/form-data; boundary=x", "Content-Type: application/x-www-form-urlencoded",
		} {
			a.expect(415, `POST /rpc {"method":"free","x":"&method=call&"}`, keyA, header)
		}
		huge := strings.Repeat(" ", 8<<20+1)
		a.expect(413, "POST /rpc "+huge, keyA)
		for want, body := range map[int]io.Reader{413: io.MultiReader(strings.NewReader(huge)), 400: iotest.ErrReader(io.ErrUnexpectedEOF)} {
			r, w := httptest.NewRequest(http.MethodPost, "/rpc", body), httptest.NewRecorder()
			r.Header.Set("X-API-Key", "secret-a")
			a.ServeHTTP(w, r)
			expect.Equal(t, "a body of unknown length", w.Code, want)
		}
		expect.Equal(t, "reached", a.reached.Load(), 1)
		a.expect(200, "POST /upload not JSON", keyA, "Content-Encoding: gzip")
	})
}

func TestUpgradeThatWouldTunnelRequestsIsWithdrawn(t *testing.T) {
	story(t, plan()+rpcRoute, func(t *testing.T, a *app) {
		for _, c := range [][3]string{{"GET /", "h2c", ""}, {"GET /rpc", "tcp", ""}, {"POST /rpc", "websocket", ""}, {"GET /", "tcp", "tcp"}} {
			a.expect(200, c[0], keyA, "Connection: Upgrade", "Upgrade: "+c[1])
			expect.Equal(t, c[0]+" to "+c[1], a.last.Load().Header.Get("Upgrade"), c[2])
		}
	})
}

func TestMethodOverrideReachesNoOtherRoute(t *testing.T) {
	story(t, plan()+"routes: [{match: GET /dear, cu: 80}, {match: /any}]", func(_ *testing.T, a *app) {
		a.expect(400, "POST /dear", keyA, "X-HTTP-Method-Override: get")
		a.expect(400, "POST /dear", keyA, "X-HTTP-Method-Override: PUT", "X-HTTP-Method: GET")
		a.expect(400, "POST /dear", keyA, "X_HTTP_Method_Override: GET")
		a.expect(400, "OPTIONS /dear", "Origin: https://shop.example", "Access-Control-Request-Method: GET", "X-HTTP-Method-Override: GET")
		a.expect(200, "POST /any", keyA, "X-HTTP-Method-Override: DELETE")
	})
}

func TestCallsCannotRideInAnotherMethodsBody(t *testing.T) {
	src := plan() + `routes: [{match: "POST /", jsonrpc: {call: 26}}, {match: "GET /{$}", exempt: true}, {match: PUT /file}]`
	story(t, src, func(_ *testing.T, a *app) {
		a.expect(400, "GET / "+batch("call", 9))
		a.expect(400, "PATCH /rpc "+batch("call", 9), keyA)
		a.expect(200, "GET /")
		a.expect(200, "PUT /file text", keyA)
	})
}

// login takes the caller from headers.
func login(r *http.Request) (enforcer.Identity, error) {
	switch user := r.Header.Get("User"); user {
	case "":
		return enforcer.Identity{}, errors.New("no session for secret-token")
	case "later":
		return enforcer.Identity{}, fmt.Errorf("sessions: %w", enforcer.ErrUnavailable)
	default:
		return enforcer.Identity{Account: user, Plan: r.Header.Get("Plan"), KeyID: r.Header.Get("Key"), Person: r.Header.Get("Person")}, nil
	}
}

func TestIdentify(t *testing.T) {
	src := `
plans:
  p: {limits: [{name: m, requests: 1, per: 1m}]}
  more: {limits: [{name: m, requests: 3, per: 1m}]}
  seats: {limits: [{name: seat, requests: 1, per: 1m, by: person}]}
routes: [{match: /open, public: true}]
`
	synctest.Test(t, func(t *testing.T) {
		a := start(t, enforcer.Config{Policy: parse(t, src), Identify: login})
		for _, want := range []int{200, 429} {
			for _, user := range []string{"User: ann", "User: bob"} {
				a.expect(want, "GET /", user, "Plan: p")
				a.expect(want, "GET /", user, "Plan: p", "Key: 1")
			}
			a.expect(want, "GET /", "User: ann", "Plan: seats", "Person: 1")
			a.expect(want, "GET /", "User: ann", "Plan: seats", "Person: 2")
			synctest.Wait()
		}
		a.expect(429, "GET /", "User: bob", "Plan: seats", "Person: 1")
		expect.Equal(t, "after a change of plan", remaining(a.expect(200, "GET /", "User: ann", "Plan: more", keyA)), "1")
		expect.Equal(t, "the application's own credential", a.last.Load().Header.Get("Authorization"), "Bearer secret-a")

		a.expect(500, "GET /", "User: ann", "Plan: gold")
		expect.Contains(t, "the log", a.log.String(), "gold")
		a.expect(500, "GET /", "User: ann")
		a.expect(500, "GET /", "User: a\nb", "Plan: p")
		a.expect(401, "GET /")
		a.expect(200, "GET /open")
		expect.Equal(t, "the wait", a.expect(503, "GET /", "User: later").Header().Get("Retry-After"), "1")
	})
}

func TestALimitCountsByAHeaderThatIdentifyAdds(t *testing.T) {
	a := start(t, enforcer.Config{
		Policy: parse(t, plan("{name: m, requests: 2, per: 1h, by: 'header:X-Tenant'}")),
		Identify: func(r *http.Request) (enforcer.Identity, error) {
			r.Header.Set("X-Tenant", r.Header.Get("Cookie"))
			return enforcer.Identity{Account: "acme", Plan: "p"}, nil
		},
	})
	expect.Equal(t, "one tenant", a.passes(5, "GET /", "Cookie: one"), 2)
	expect.Equal(t, "another", a.passes(5, "GET /", "Cookie: two"), 2)
	expect.Equal(t, "the first, with a name as long as X-Tenant", a.passes(5, "GET /", "Cookie: one", "Priority: u=1"), 0)
}

func TestARequestCountsFromTheEndOfASlowIdentify(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delay := 5 * time.Second
		a := start(t, enforcer.Config{
			Policy: parse(t, plan("{name: pace, requests: 1, per: 3s, by: account}")),
			Identify: func(*http.Request) (enforcer.Identity, error) {
				time.Sleep(delay)
				return enforcer.Identity{Account: "acme", Plan: "p"}, nil
			},
		})
		expect.Equal(t, "the slow request", a.send("GET /").Code, http.StatusOK)
		delay = 0
		expect.Equal(t, "the wait just after it", a.send("GET /").Header().Get("Retry-After"), "3")
	})
}

func TestARequestCountsFromTheEndOfASlowBody(t *testing.T) {
	story(t, plan("{name: pace, requests: 1, per: 3s}")+rpcRoute, func(t *testing.T, a *app) {
		body, client := io.Pipe()
		time.AfterFunc(5*time.Second, func() {
			_, _ = io.WriteString(client, `{"method":"trace"}`)
			_ = client.Close()
		})
		r := httptest.NewRequest(http.MethodPost, "/rpc", body)
		r.Header.Set("X-API-Key", "secret-a")
		a.ServeHTTP(httptest.NewRecorder(), r)
		expect.Equal(t, "the wait just after it", a.expect(429, "GET /", keyA).Header().Get("Retry-After"), "3")
	})
}

func TestAWeirHeaderGoesEvenIfItsNameIsNotCanonical(t *testing.T) {
	story(t, plan(), func(t *testing.T, a *app) {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header = http.Header{"X-Api-Key": {"secret-a"}, "weir-account": {"forged"}}
		a.ServeHTTP(httptest.NewRecorder(), r)
		expect.Equal(t, "the headers", fmt.Sprint(a.last.Load().Header), "map[Weir-Account:[acme] Weir-Key-Id:[a]]")
	})
}
