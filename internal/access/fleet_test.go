package access_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
	"github.com/weirmeter/weir/internal/service/ingest"
	"github.com/weirmeter/weir/internal/service/query"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const (
	adminToken, readToken, checkToken = "the-admin-token-which-is-long", "a-short-read-token", "the-check-token"
	anyPort                           = "127.0.0.1:0"

	policy = `
trusted_proxies: [127.0.0.1/32]
meters: {margin: {event: request, sum: margin}}
plans:
  pro:
    limits:
      - {name: monthly, cu: 1000, per: month}
      - {name: everyone, requests: 900, per: day, by: global}
      - {name: address, requests: 800, per: day, by: ip}
      - {name: cap, spend: 500, per: month}
      - {name: experiment, requests: 1, per: day, shadow: true}
    price: {currency: USD, charges: [{meter: cu, unit: 1}]}
routes: [{match: GET /dear, cu: 77}]
`
)

// A program is one --api, and its log.
type program struct {
	t    *testing.T
	name string
	api  string
	log  *expect.Log
}

// A fleet is `weir up`, which the separate programs can join. acme and globex each have the key "secret-of-" + id.
type fleet struct {
	*servicetest.Weir
	up       program
	backends daemon.BackendFlags
}

func startFleet(t *testing.T) *fleet {
	c, log := servicetest.Config(t, policy), new(expect.Log)
	c.AdminToken, c.ReadToken, c.CheckToken, c.NATSListen = adminToken, readToken, checkToken, anyPort
	f := &fleet{Weir: servicetest.Up(t, c, zerolog.New(log))}
	f.up = program{t, "up", f.API, log}
	f.backends.NATS, f.backends.NATSToken, f.backends.ClickHouse, f.backends.AdminToken = f.NATS, f.NATSToken, c.ClickHouse, adminToken
	f.backends.ReadToken = readToken
	for _, id := range []string{"acme", "globex"} {
		f.Admin(http.MethodPut, "/v1/accounts/"+id, `{}`)
		expect.Equal(t, "creating a key", f.Admin(http.MethodPost, "/v1/keys", fmt.Sprintf(`{"account":%q,"secret":"secret-of-%[1]s"}`, id)).Status, http.StatusCreated)
	}
	return f
}

func join[Config any](t *testing.T, name string, start func(context.Context, *daemon.Process, Config) error, c Config) program {
	log := new(expect.Log)
	p := daemon.NewProcess(zerolog.New(log))
	t.Cleanup(func() { expect.NoError(t, p.Close()) })
	expect.NoError(t, p.Start(t.Context(), func(ctx context.Context, p *daemon.Process) error { return start(ctx, p, c) }))
	return program{t, name, p.APIAddress, log}
}

func (f *fleet) query(token string) program {
	c := query.Config{BackendFlags: f.backends, API: anyPort}
	c.AdminToken = token
	return join(f.up.t, "query", query.Standalone, c)
}

func (f *fleet) ingest() program {
	return join(f.up.t, "ingest", ingest.Standalone, ingest.Config{BackendFlags: f.backends, API: anyPort})
}

func (f *fleet) enforcer() program {
	c := edge.Config{NATSFlags: f.backends.NATSFlags, Data: f.up.t.TempDir(), API: anyPort}
	c.CheckToken = checkToken
	return join(f.up.t, "enforcer", edge.Standalone, c)
}

// Headers are names and values in turn.
type headers []string

func bearer(token string) headers { return headers{"Authorization", "Bearer " + token} }

func (h headers) and(more ...string) headers { return append(h[:len(h):len(h)], more...) }

func (p program) send(call, body string, h headers) servicetest.Response {
	p.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequest(method, "http://"+p.api+path, strings.NewReader(body))
	expect.NoError(p.t, err)
	for i := 0; i < len(h); i += 2 {
		request.Header.Set(h[i], h[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	expect.NoError(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.NoError(p.t, err)
	return servicetest.Response{Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

// made makes a call that must create something, and returns the answer's fields.
func (p program) made(call, body string, h headers) (map[string]any, http.Header) {
	p.t.Helper()
	var fields map[string]any
	got := p.send(call, body, h)
	if got.Status != http.StatusCreated || json.Unmarshal([]byte(got.Body), &fields) != nil {
		p.t.Fatalf("%s: %+v", call, got)
	}
	return fields, got.Header
}

// logIn returns the cookie's header and then the proof's.
func (p program) logIn(token string) headers {
	p.t.Helper()
	session, header := p.made("POST /v1/session", `{"token":"`+token+`"}`, nil)
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	return headers{"Cookie", cookie, access.ProofHeader, session["proof"].(string)}
}

func (p program) link(account, life string) string {
	p.t.Helper()
	link, _ := p.made("POST /v1/accounts/"+account+"/links", `{"expires_in":"`+life+`"}`, bearer(adminToken))
	return link["token"].(string)
}
