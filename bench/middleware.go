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

var usualHeaders = [][]string{
	{"Accept", "application/json"}, {"Accept-Encoding", "gzip"}, {"Connection", "keep-alive"}, {"User-Agent", "python-requests/2.32"},
}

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
	bearers, addresses := make([][]string, keyCount), make([]string, keyCount)
	for i := range bearers {
		bearers[i] = []string{"Bearer " + secret(i)}
	}
	for i := range addresses {
		addresses[i] = fmt.Sprintf("198.18.%d.%d:%d", i>>8, i&255, 40000+i)
	}
	// A client sends its key alone or, if usual, with more headers and from an address of its own.
	client := func(h http.Handler, usual bool) func(int) {
		request, w := httptest.NewRequest(http.MethodGet, "/v1/things", nil), &sink{header: http.Header{}}
		return func(i int) {
			clear(request.Header)
			clear(w.header)
			if request.Header["Authorization"] = bearers[i%keyCount]; usual {
				request.RemoteAddr = addresses[i%keyCount]
				for _, header := range usualHeaders {
					request.Header[header[0]] = header[1:]
				}
			}
			if h.ServeHTTP(w, request); w.status != http.StatusOK {
				panic(fmt.Sprint("status ", w.status))
			}
		}
	}
	peers := []http.Handler{must(httplimit.NewMiddleware(store, byKey)).Handle(app), httprate.LimitBy(roomy, time.Minute, byKey)(app)}
	compare := func(work string, usual bool, target float64) {
		enter := func(name string, h http.Handler) contender {
			return contender{name, func() float64 {
				defer r.await("the spool is empty", func() bool { return e.Stats().SpoolBytes == 0 }) // not in a peer's turn
				return spin(*turn, runtime.GOMAXPROCS(0), func() func(int) { return client(h, usual) })
			}}
		}
		s := contest(enter("Weir", e.Middleware(app)), enter("`httplimit`", peers[0]), enter("`httprate`", peers[1]))
		report(work, nanoseconds, s[0], s[1], target)
		report(work, nanoseconds, s[0], s[2], target)
	}
	compare("Middleware, one limit, 10,000 keys", false, 2)
	compare("The same, with five headers and 10,000 addresses", true, 0)
	each := allocations(1_000_000, client(e.Middleware(app), false))
	reportBound("Middleware, allocations", fmt.Sprintf("%.2f", each), "2", each <= 2)
}
