package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"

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

// middleware runs Weir as an edge of a fleet, with NATS and the reconciler on the same cores. The peers count by the
// Authorization header as it stands, and look up no account.
func middleware(r *run) {
	nats := r.role("nats")
	r.provision(nats)
	e := must(enforcer.New(r.ctx, enforcer.Config{NATS: nats, NATSToken: token, DataDir: filepath.Join(r.dir, "edge")}))
	r.atEnd(func() { ok(e.Close()) })

	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	byKey := func(r *http.Request) (string, error) { return r.Header.Get("Authorization"), nil }
	store := must(memorystore.New(&memorystore.Config{Tokens: roomy, Interval: time.Minute}))
	bearers := make([][]string, keyCount)
	for i := range bearers {
		bearers[i] = []string{"Bearer " + secret(i)}
	}
	client := func(h http.Handler) func(int) {
		request, w := httptest.NewRequest(http.MethodGet, "/v1/things", nil), &sink{header: http.Header{}}
		return func(i int) {
			clear(request.Header)
			clear(w.header)
			request.Header["Authorization"] = bearers[i%keyCount]
			if h.ServeHTTP(w, request); w.status != http.StatusOK {
				panic(fmt.Sprint("status ", w.status))
			}
		}
	}
	enter := func(name string, h http.Handler) contender {
		return contender{name, func() float64 {
			defer r.await("the spool is empty", func() bool { return e.Stats().SpoolBytes == 0 }) // not in a peer's turn
			return spin(*turn, runtime.GOMAXPROCS(0), func() func(int) { return client(h) })
		}}
	}
	s := contest(
		enter("Weir", e.Middleware(app)),
		enter("`httplimit`", must(httplimit.NewMiddleware(store, byKey)).Handle(app)),
		enter("`httprate`", httprate.LimitBy(roomy, time.Minute, byKey)(app)),
	)
	const work = "Middleware, one limit, 10,000 keys"
	report(work, nanoseconds, s[0], s[1], 2)
	report(work, nanoseconds, s[0], s[2], 2)
	each := allocations(1_000_000, client(e.Middleware(app)))
	reportBound("Middleware, allocations", fmt.Sprintf("%.2f", each), "2", each <= 2)
}
