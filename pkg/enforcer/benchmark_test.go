package enforcer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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

// BenchmarkMiddleware runs 10,000 keys on every core. In a fleet, NATS and the reconciler share those cores.
func BenchmarkMiddleware(b *testing.B) {
	const roomy = "{name: m, requests: 1000000000, per: 1m}"
	for _, c := range []struct {
		name, policy string
		fleet        bool
		status       int
	}{
		{"alone", plan(roomy), false, 200},
		{"fleet", plan(roomy), true, 200},
		{"fleet-three-limits", plan(roomy, "{name: s, cu: 1000000000, per: 1s, by: account}", "{name: ip, requests: 1000000000, per: 1h, by: ip}"), true, 200},
		{"fleet-refused", plan("{name: m, requests: 0, per: 1m}"), true, 429},
	} {
		b.Run(c.name, func(b *testing.B) {
			secrets, static := make([]accounts.NewKey, 10_000), map[string]enforcer.Identity{}
			headers := make([][]string, len(secrets))
			for i := range secrets {
				secret := fmt.Sprintf("weir_%026d", i)
				secrets[i], headers[i] = accounts.NewKey{Account: "acme", Secret: secret}, []string{"Bearer " + secret}
				static[secret] = enforcer.Identity{Account: "acme", Plan: "p"}
			}
			cfg := enforcer.Config{Policy: parse(b, c.policy), Keys: static}
			if c.fleet {
				f := startFleet(b, c.policy)
				_, err := f.ImportKeys(b.Context(), secrets)
				expect.NoError(b, err)
				cfg = f.config()
			}
			cfg.DataDir = b.TempDir()
			e, err := enforcer.New(b.Context(), cfg)
			expect.NoError(b, err)
			defer e.Close()
			handler := e.Middleware(status(200))

			var clients atomic.Int64
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				r, w := httptest.NewRequest(http.MethodGet, "/v1/things", nil), &sink{header: http.Header{}}
				for i := int(clients.Add(4999)); pb.Next(); i += 7 {
					clear(r.Header)
					clear(w.header)
					r.Header["Authorization"] = headers[i%len(headers)]
					if handler.ServeHTTP(w, r); w.status != c.status {
						b.Errorf("got %d, want %d", w.status, c.status)
						return
					}
				}
			})
			b.StopTimer()
		})
	}
}
