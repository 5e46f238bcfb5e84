package enforcer_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

// keys are on the plan "p". The first two share an account.
var keys = map[string]enforcer.Identity{
	"secret-a": {Account: "acme", Plan: "p", KeyID: "a"},
	"secret-b": {Account: "acme", Plan: "p", KeyID: "b"},
	"secret-c": {Account: "other", Plan: "p"},
}

const keyA, keyB, keyC = "Authorization: Bearer secret-a", "Authorization: Bearer secret-b", "X-API-Key: secret-c"

// An app is a handler behind an enforcer.
type app struct {
	t *testing.T
	*enforcer.Enforcer
	// handle, if set, answers in place of an empty 200.
	handle  http.HandlerFunc
	reached atomic.Int64
	last    atomic.Pointer[http.Request]
	log     expect.Log
}

func parse(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("test.yaml", []byte(src))
	expect.NoError(t, err)
	return p
}

// plan returns a policy whose plan "p" has the limits.
func plan(limits ...string) string {
	return "plans: {p: {limits: [" + strings.Join(limits, ", ") + "]}}\n"
}

func start(t *testing.T, cfg enforcer.Config) *app {
	t.Helper()
	a := &app{t: t}
	if cfg.DataDir == "" {
		cfg.DataDir = t.TempDir()
	}
	cfg.Logger = new(zerolog.New(&a.log))
	var err error
	a.Enforcer, err = enforcer.New(t.Context(), cfg)
	expect.NoError(t, err)
	t.Cleanup(func() {
		expect.NoError(t, a.Close())
		if log := a.log.String(); strings.Contains(log, "secret-") {
			t.Errorf("a secret was logged: %s", log)
		}
	})
	return a
}

func alone(t *testing.T, src string) *app {
	t.Helper()
	return start(t, enforcer.Config{Policy: parse(t, src), Keys: keys})
}

// story runs on fake time, which starts at 2000-01-01T00:00:00Z.
func story(t *testing.T, src string, tell func(t *testing.T, a *app)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { tell(t, alone(t, src)) })
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.reached.Add(1)
		a.last.Store(r)
		if a.handle != nil {
			a.handle(w, r)
		}
	})).ServeHTTP(w, r)
}

func (a *app) serve() *httptest.Server {
	server := httptest.NewServer(a)
	a.t.Cleanup(server.Close)
	return server
}

// send takes "METHOD TARGET [BODY]" and "Name: value" headers. The header Peer sets the remote address.
func (a *app) send(line string, headers ...string) *httptest.ResponseRecorder {
	parts := append(strings.SplitN(line, " ", 3), "")
	var body io.Reader
	if parts[2] != "" {
		body = strings.NewReader(parts[2])
	}
	r := httptest.NewRequest(parts[0], parts[1], body)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Peer" {
			r.RemoteAddr = value
		} else {
			r.Header.Add(name, value)
		}
	}
	w := httptest.NewRecorder()
	a.ServeHTTP(w, r)
	return w
}

func (a *app) expect(status int, line string, headers ...string) *httptest.ResponseRecorder {
	a.t.Helper()
	w := a.send(line, headers...)
	if w.Code != status {
		a.t.Errorf("%.80s %q: got %d %s, want %d", line, headers, w.Code, w.Body, status)
	}
	return w
}

// passes sends the request n times, and returns how many got 200.
func (a *app) passes(n int, line string, headers ...string) (passed int) {
	for range n {
		if a.send(line, headers...).Code == http.StatusOK {
			passed++
		}
	}
	return passed
}

func remaining(w *httptest.ResponseRecorder) string { return w.Header().Get("X-RateLimit-Remaining") }

// limitHeaders returns Limit, Remaining, Reset and Retry-After, with every value of each.
func limitHeaders(h http.Header) string {
	return strings.Join(slices.Concat(
		h.Values("X-RateLimit-Limit"), h.Values("X-RateLimit-Remaining"), h.Values("X-RateLimit-Reset"), h.Values("Retry-After")), " ")
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func batch(method string, n int) string {
	return "[" + strings.Join(slices.Repeat([]string{`{"id":1,"method":"` + method + `"}`}, n), ",") + "]"
}
