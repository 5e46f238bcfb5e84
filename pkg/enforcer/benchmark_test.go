package enforcer_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// sink is a ResponseWriter that costs next to nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// A load is one kind of traffic. Requests spread over keys of the 10,000 that there are; with unknown, none is valid.
type load struct {
	name, policy   string
	keys, status   int
	body           string
	alone, unknown bool
	// roaming sends each of a key's requests from another address than its last.
	roaming bool
}

func loads() []load {
	const roomy = "{name: m, requests: 1000000000, per: 1m}"
	routes := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf("  - {match: \"POST /v1/things%d/{id}\", cu: 2}\n", i)
		}
		return plan(roomy) + "routes:\n" + text
	}
	rpc := plan(roomy) + "routes: [{match: /v1/, jsonrpc: {eth_call: 26}}]"
	batch := func(n int) string {
		return "[" + strings.Repeat(`,{"jsonrpc":"2.0","id":1,"method":"eth_call","params":[{"to":"0xabc"},"latest"]}`, n)[1:] + "]"
	}
	return []load{
		{name: "alone", policy: plan(roomy), keys: 10_000, status: 200, alone: true},
		{name: "one-limit", policy: plan(roomy), keys: 10_000, status: 200},
		{name: "new-addresses", policy: plan(roomy), keys: 10_000, status: 200, roaming: true},
		{name: "one-hot-key", policy: plan(roomy), keys: 1, status: 200},
		{name: "three-limits", keys: 10_000, status: 200,
			policy: plan(roomy, "{name: s, cu: 1000000000, per: 1s, by: account}", "{name: ip, requests: 1000000000, per: 1h, by: ip}")},
		{name: "quota", policy: plan("{name: q, requests: 100000000000, per: month, by: key}"), keys: 10_000, status: 200},
		{name: "refused", policy: plan("{name: m, requests: 0, per: 1m}"), keys: 10_000, status: 429},
		{name: "unknown-keys", policy: plan(roomy), keys: 10_000, unknown: true},
		{name: "500-routes", policy: routes(500), keys: 10_000, status: 200},
		{name: "5000-routes", policy: routes(5000), keys: 10_000, status: 200},
		{name: "batch-of-1000", policy: rpc, keys: 1, status: 200, body: batch(1000)},
		{name: "batch-of-10000", policy: rpc, keys: 1, status: 200, body: batch(10_000)},
	}
}

// BenchmarkMiddleware runs on every core. NATS and the reconciler share those cores, and the count of allocations.
func BenchmarkMiddleware(b *testing.B) {
	for _, l := range loads() {
		b.Run(l.name, l.run)
	}
}

func (l load) run(b *testing.B) {
	secrets, static := make([]accounts.NewKey, 10_000), map[string]enforcer.Identity{}
	headers := make([][]string, len(secrets))
	for i := range secrets {
		secret := fmt.Sprintf("weir_%026d", i)
		secrets[i], static[secret] = accounts.NewKey{Account: "acme", Secret: secret}, enforcer.Identity{Account: "acme", Plan: "p"}
		if l.unknown {
			secret += "x"
		}
		headers[i] = []string{"Bearer " + secret}
	}
	cfg := enforcer.Config{Policy: parse(b, l.policy), Keys: static}
	if !l.alone {
		f := startFleet(b, l.policy)
		_, err := f.ImportKeys(b.Context(), secrets)
		expect.NoError(b, err)
		cfg = f.config()
	}
	cfg.DataDir = b.TempDir()
	e, err := enforcer.New(b.Context(), cfg)
	expect.NoError(b, err)
	defer e.Close()
	handler := e.Middleware(status(200))

	var peers [251]string
	for i := range peers {
		peers[i] = fmt.Sprintf("192.0.2.%d:50000", i)
	}
	client := func(i int, more func() bool) {
		r, w := httptest.NewRequest(http.MethodPost, "/v1/things7/8", nil), &sink{header: http.Header{}}
		for ; more(); i += 7 {
			clear(r.Header)
			clear(w.header)
			if l.roaming {
				r.RemoteAddr = peers[i%len(peers)]
			}
			if r.Header["Authorization"] = headers[i%l.keys]; l.body != "" {
				r.Body, r.ContentLength = io.NopCloser(strings.NewReader(l.body)), int64(len(l.body))
			}
			if handler.ServeHTTP(w, r); w.status != l.status && (!l.unknown || w.status == 200) {
				b.Errorf("got %d, want %d", w.status, l.status)
				return
			}
		}
	}
	// Each key's first request compiles its limits, and waits for any lease.
	const warmers = 50
	var warming sync.WaitGroup
	for g := range warmers {
		left := l.keys / warmers
		warming.Go(func() { client(7*g*left, func() bool { left--; return left >= 0 }) })
	}
	warming.Wait()

	var clients atomic.Int64
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) { client(int(clients.Add(4999)), pb.Next) })
	b.StopTimer()
}
