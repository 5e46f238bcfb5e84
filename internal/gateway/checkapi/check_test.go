package checkapi_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/gateway/checkapi"
	"github.com/weirmeter/weir/internal/gateway/gatewaytest"
)

const rules = `
identify: {key: [bearer, "header:X-API-Key", "query:key", "header:X-Other-Key"]}
plans: {p: {}}
meters: {input: {event: request, sum: input}}
refusal: {headers: {X-Why: limit}, body: {error: slow down, wait: "${retry_after}", id: "${request_id}"}}
routes:
  - {match: /two, cu: 3, limits: [{name: two, requests: 2, per: 1h}]}
  - {match: /cu, cu: 10, limits: [{name: cu, cu: 100, per: 1h}]}
  - {match: /ip, public: true, limits: [{name: ip, requests: 1, per: 1h, by: ip}]}
  - {match: /person, limits: [{name: person, requests: 1, per: 1h, by: person}]}
  - {match: /tenant, limits: [{name: tenant, requests: 1, per: 1h, by: "header:X-Tenant"}]}
  - {match: /one, limits: [{name: one, concurrent: 1}]}
  - {match: /login, limits: [{name: login, requests: 1, per: 1h, count: [403], lockout: 1h}]}
  - {match: POST /rpc, jsonrpc: {dear: 7}}
  - {match: "/old/{id}", rewrite: "/new/{id}"}
  - {match: /health, exempt: true}
  - {match: /echo}
  - {match: /chat, limits: [{name: input, meter: input, max: 10, per: month}]}
`

const bearer = "Authorization: Bearer " + gatewaytest.Secret

type client struct {
	t *testing.T
	*gatewaytest.Edge
}

func start(t *testing.T, token string) client {
	t.Parallel()
	return client{t, gatewaytest.Start(t, rules, token)}
}

func (c client) post(call, body string, headers ...string) gatewaytest.Reply {
	return gatewaytest.Send(c.t, "POST http://"+c.APIAddress+call+" "+body, headers...)
}

func (c client) check(path string, fields ...string) gatewaytest.Reply {
	return c.post("/v1/check", `{"key":"s3cret","method":"POST",`+strings.Join(append(fields, `"path":"`+path+`"`), ",")+`}`)
}

func (c client) ticket(path string, fields ...string) string {
	c.t.Helper()
	var answer struct{ Ticket string }
	expect.NoError(c.t, json.Unmarshal([]byte(c.check(path, append(fields, `"settle":true`)...).Is(c.t, 200, "ticket").Body), &answer))
	return answer.Ticket
}

func (c client) settle(ticket string, fields ...string) gatewaytest.Reply {
	return c.post("/v1/settle", "{"+strings.Join(append(fields, `"ticket":"`+ticket+`"`), ",")+"}")
}

func TestACheckIsMeteredAtOnce(t *testing.T) {
	c := start(t, "")
	first := c.check("/two").Is(t, 200, `{"account":"acme","key_id":"`+c.KeyID+`"}`)
	expect.Equal(t, "remaining", first.Get("X-RateLimit-Remaining"), "1")
	c.check("/two", `"cu":8`).Is(t, 200, "")
	refused := c.check("/two").Is(t, 429, "slow down")
	expect.Contains(t, "the body", refused.Body, `"wait":`+refused.Get("Retry-After")+`,"id":"`+refused.Get("Weir-Request-Id")+`"`)
	unknown := c.post("/v1/check", `{"key":"wrong","method":"GET","path":"/two"}`).Is(t, 401, "unknown")
	expect.Equal(t, "the id's length", len(unknown.Get("Weir-Request-Id")), 16)
	c.post("/v1/check", `{"method":"GET","path":"/health"}`).Is(t, 200, "{}")
	c.post("/v1/check", `{"method":"GET","path":"/echo","headers":{"x-api-key":"s3cret"}}`).Is(t, 200, "acme")
	c.check("/rpc", `"body":"[{\"method\":\"dear\"},{\"method\":\"x\"}]"`).Is(t, 200, "")
	for path, field := range map[string]string{"/ip": `"ip":"192.0.2.N"`, "/person": `"person":"N"`, "/tenant": `"headers":{"x-tenant":"N"}`} {
		for i, status := range []int{200, 200, 429} {
			c.check(path, strings.ReplaceAll(field, "N", "121"[i:i+1])).Is(t, status, "")
		}
	}
	expect.Equal(t, "the events", c.Ledger("/two"), "200:3 200:8 401:0 429:0")
	expect.Equal(t, "the batch", c.Ledger("POST /rpc"), "200:8")
	expect.Equal(t, "the exempt route", c.Ledger("/health"), "")
}

func TestABadCheckIsToldWhy(t *testing.T) {
	c := start(t, "")
	for path, want := range map[string]string{
		"/ip": "/ip needs the client's address", "/tenant": "/tenant needs the header X-Tenant", "/one": "/one needs the end",
		"/login": "/login needs the response's status", "/rpc": "POST /rpc needs the request's body", "": "needs the path",
		"/chat": "/chat needs the response's cost", "two": "start with /",
	} {
		c.check(path).Is(t, 400, want)
	}
	for field, want := range map[string]string{
		`"cu":-1`: "cu must", `"cu":1.5`: "cu has the wrong type", `"ip":"x"`: "ip must", `"kye":1`: "no field kye",
		`"settle_within":3601`: "settle_within", `"key":"b"`: "given twice",
	} {
		c.check("/echo", field).Is(t, 400, want)
	}
	c.post("/v1/check", `{"key":"s3cret","path":"/rpc"}`).Is(t, 400, "needs the method")
	gatewaytest.Send(t, "GET http://"+c.APIAddress+"/v1/check").Is(t, 405, "POST")
}

func TestSettling(t *testing.T) {
	c := start(t, "")
	ticket := c.ticket("/cu")
	c.settle(ticket, `"cu":-1`).Is(t, 400, "cost")
	c.settle(ticket, `"status":7`).Is(t, 400, "status")
	c.settle(ticket, `"cu":30`, `"cost":"input=5"`).Is(t, 204, "")
	c.settle(ticket, `"cu":60`).Is(t, 204, "")
	expect.Equal(t, "remaining", c.check("/cu", `"cu":0`).Get("X-RateLimit-Remaining"), "70")
	c.settle(c.ticket("/cu"), `"status":502`).Is(t, 204, "")
	c.ticket("/cu") // recorded when the edge closes
	c.settle(strings.Repeat("A", 26)+".1").Is(t, 421, "another enforcer")
	c.settle(ticket+"00").Is(t, 400, "ticket")

	c.settle(c.ticket("/login")).Is(t, 204, "")
	c.settle(c.ticket("/login"), `"status":403`).Is(t, 204, "")
	c.check("/login", `"settle":true`).Is(t, 429, "")

	c.settle(c.ticket("/chat"), `"cost":"input=11"`).Is(t, 204, "")
	c.check("/chat", `"settle":true`).Is(t, 429, "")

	held := c.ticket("/one")
	c.check("/one", `"settle":true`).Is(t, 429, "")
	c.settle(held).Is(t, 204, "")
	lapsing := c.ticket("/one", `"settle_within":1`)
	expect.Eventually(t, "the place is free", func() bool { return c.check("/one", `"settle":true`).Status == 200 })
	c.settle(lapsing).Is(t, 410, "run out")
	expect.Equal(t, "the events", c.Ledger("/cu"), "200:0 200:30 499:10 502:0")
}

func TestWhoMayAsk(t *testing.T) {
	for name, tc := range map[string]struct {
		api     *checkapi.API
		headers []string
	}{
		"no token":            {checkapi.New("right", "127.0.0.1:1"), nil},
		"a wrong token":       {checkapi.New("right", "127.0.0.1:1"), []string{"Weir-Token", "righ"}},
		"a bearer token":      {checkapi.New("right", "127.0.0.1:1"), []string{"Authorization", "Bearer right"}},
		"not on loopback":     {checkapi.New("", "[::]:1"), []string{"Weir-Token", ""}},
		"another site's name": {checkapi.New("", "127.0.0.1:1"), []string{"Host", "site.example:1"}},
	} {
		for path, h := range tc.api.Handlers() {
			r, w := httptest.NewRequest(http.MethodPost, "http://127.0.0.1:1"+path, nil), httptest.NewRecorder()
			if tc.headers != nil && tc.headers[0] == "Host" {
				r.Host = tc.headers[1]
			} else if tc.headers != nil {
				r.Header.Set(tc.headers[0], tc.headers[1])
			}
			h.ServeHTTP(w, r)
			expect.Equal(t, name+" at "+path, w.Code, http.StatusForbidden)
		}
	}
	c := start(t, "")
	const body = `{"method":"GET","path":"/health"}`
	c.post("/v1/check", body, "Origin: https://site.example").Is(t, 403, "browser")
	c.post("/v1/check", body, "Sec-Fetch-Site: same-site").Is(t, 403, "browser")
	c.post("/v1/check", body, "Host: localhost:8081").Is(t, 200, "")
}

func TestForwardAuthForAnyGateway(t *testing.T) {
	c := start(t, "t0ken")
	ask := func(target string, headers ...string) gatewaytest.Reply {
		return gatewaytest.Send(t, "GET http://"+c.APIAddress+"/v1/forward-auth",
			append(headers, "Weir-Token: t0ken", "X-Forwarded-Method: GET", "X-Forwarded-Uri: "+target)...)
	}
	expect.Equal(t, "the account", ask("/two", bearer).Is(t, 200, "").Get("Weir-Account"), "acme")
	ask("/ip", "X-Forwarded-For: 192.0.2.1, 198.51.100.1").Is(t, 200, "")
	ask("/ip", "X-Forwarded-For: 192.0.2.2, 198.51.100.1").Is(t, 429, "")
	ask("/ip", "X-Forwarded-For: 198.51.100.1, 192.0.2.1").Is(t, 200, "")
	ask("/echo?key=s3cret").Is(t, 501, "/echo needs its path or query rewritten")
	ask("/rpc", bearer, "Sec-WebSocket-Key: x").Is(t, 501, "POST /rpc needs each call on a WebSocket")
	ask("/rpc", bearer, "X-HTTP-Method-Override: POST").Is(t, 400, "override")
	ask("/tenant", bearer, "X_Tenant: a").Is(t, 400, "underscore")
	ask("/two", "X-Forwarded-Uri: /health").Is(t, 400, "once each")
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             { panic("the check was not admitted") }

func BenchmarkCheck(b *testing.B) {
	e := gatewaytest.Start(b, "plans: {p: {limits: [{name: s, requests: 1000000000, per: 1s}]}}\nroutes: [{match: GET /v1/a}]", "t0ken")
	body := []byte(`{"key":"s3cret","ip":"192.0.2.1","method":"GET","path":"/v1/a"}`)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		source := bytes.NewReader(body)
		r, w, rewound := httptest.NewRequest(http.MethodPost, "/v1/check", source), discard{http.Header{}}, io.NopCloser(source)
		r.Header.Set("Weir-Token", "t0ken")
		for pb.Next() {
			source.Reset(body)
			r.Body = rewound
			clear(w.header)
			e.API.ServeHTTP(w, r)
		}
	})
}

func TestCallsCannotRideThroughAGatewayInAnotherMethodsBody(t *testing.T) {
	c := start(t, "")
	const calls, rpc = `[{"method":"dear"}]`, "X-Forwarded-Uri: /rpc"
	preflight := []string{rpc, "X-Forwarded-Method: OPTIONS", "Origin: https://site.example", "Access-Control-Request-Method: GET"}
	c.post("/v1/forward-auth", "", preflight...).Is(t, 501, "body")
	c.post("/v1/forward-auth/traefik-body", calls, preflight...).Is(t, 400, "no body")
	c.post("/v1/forward-auth/traefik-body", "", preflight...).Is(t, 200, "")
	c.post("/v1/forward-auth/traefik-body?strips=Authorization", calls, rpc, "X-Forwarded-Method: GET", bearer).Is(t, 400, "POST")
	c.post("/v1/forward-auth/traefik-body?strips=Authorization", "", rpc, "X-Forwarded-Method: GET", bearer).Is(t, 200, "")
}
