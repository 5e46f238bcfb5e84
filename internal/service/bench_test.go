package service_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// BenchmarkReload times a new policy from its PUT until an edge enforces it, while every key has live counters. Its
// ns/key is what each key's next request then takes, with the compiling of its limits.
func BenchmarkReload(b *testing.B) {
	rules := func(hourly int) string {
		return fmt.Sprintf("plans: {pro: {limits: [{name: hourly, requests: %d, per: 1h}, {name: monthly, cu: 1000000, per: month}]}}", hourly)
	}
	for _, keys := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(keys, "_keys"), func(b *testing.B) {
			hourly := 100_000
			c := servicetest.Config(b, rules(hourly))
			c.NATSListen = "127.0.0.1:0"
			w := servicetest.Up(b, c, zerolog.Nop())
			w.Populate(keys)
			edge, err := enforcer.New(b.Context(), enforcer.Config{NATS: w.NATS, NATSToken: w.NATSToken, DataDir: b.TempDir(), Logger: new(zerolog.Nop())})
			expect.NoError(b, err)
			defer edge.Close()
			handler := edge.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			limitOf := func(key int) string {
				request, _ := http.NewRequest(http.MethodGet, "/", http.NoBody)
				request.Header.Set("X-API-Key", servicetest.Secret(key))
				answer := httptest.NewRecorder()
				handler.ServeHTTP(answer, request)
				return answer.Header().Get("X-RateLimit-Limit")
			}
			useAll := func() (missed int64) {
				var all sync.WaitGroup
				var next, wrong atomic.Int64
				for range 64 {
					all.Go(func() {
						for key := int(next.Add(1)); key <= keys; key = int(next.Add(1)) {
							if limitOf(key-1) != fmt.Sprint(hourly) {
								wrong.Add(1)
							}
						}
					})
				}
				all.Wait()
				return wrong.Load()
			}
			useAll()

			var using time.Duration
			for b.Loop() {
				hourly++
				expect.Equal(b, "the PUT", w.Admin(http.MethodPut, "/v1/policy", rules(hourly)).Status, http.StatusOK)
				for end := time.Now().Add(time.Minute); limitOf(0) != fmt.Sprint(hourly) && time.Now().Before(end); {
					time.Sleep(100 * time.Microsecond) // expect.Eventually looks too seldom to time this.
				}
				b.StopTimer()
				began := time.Now()
				expect.Equal(b, "keys without the new limit", useAll(), 0)
				using += time.Since(began)
				b.StartTimer()
			}
			b.ReportMetric(float64(using)/float64(b.N*keys), "ns/key")
		})
	}
}
