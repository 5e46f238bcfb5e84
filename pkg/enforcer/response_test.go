package enforcer_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

var costed = plan("{name: cu, cu: 100, per: month}") + "routes: [{match: /, cu: 10}, {match: /look, cu: 0}, {match: /free, exempt: true}]"

// left waits for the requests in flight, and returns key A's remainder under costed.
func (a *app) left() string {
	expect.Eventually(a.t, "no request is in flight", func() bool { return a.Stats().InFlight == 0 })
	a.handle = nil
	return remaining(a.send("GET /look", keyA))
}

// fetch returns all that a client can see of a response.
func fetch(t *testing.T, client *http.Client, url string) (seen string, h http.Header) {
	t.Helper()
	trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, h textproto.MIMEHeader) error {
		seen += fmt.Sprint(h)
		return nil
	}}
	r, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodGet, url, nil)
	expect.NoError(t, err)
	r.Header.Set("X-API-Key", "secret-a")
	res, err := client.Do(r)
	expect.NoError(t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	expect.NoError(t, err)
	return seen + fmt.Sprint(res.Header, res.Trailer, string(body)), res.Header
}

func TestCostIsSettledAndNeverSeen(t *testing.T) {
	stream := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, "body")
		w.(http.Flusher).Flush()
	}
	for name, c := range map[string]struct {
		left   string
		handle func(w http.ResponseWriter)
	}{
		"none":            {"90", stream},
		"with no body":    {"97", func(w http.ResponseWriter) { enforcer.SetCost(w, 3) }},
		"before the body": {"70", func(w http.ResponseWriter) { enforcer.SetCost(w, 30); stream(w) }},
		"after the body":  {"100", func(w http.ResponseWriter) { enforcer.SetCost(w, 30); stream(w); enforcer.SetCost(w, 0) }},
		"before a copy": {"97", func(w http.ResponseWriter) {
			enforcer.SetCost(w, 3)
			_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader(strings.Repeat("body", 500)))
		}},
		"a copy that fails at once": {"100", func(w http.ResponseWriter) {
			_, _ = io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF))
			w.WriteHeader(http.StatusInternalServerError)
		}},
		"lower case":  {"96", func(w http.ResponseWriter) { w.Header()["weir-cost"] = []string{"4"} }},
		"early hints": {"95", func(w http.ResponseWriter) { enforcer.SetCost(w, 5); w.WriteHeader(http.StatusEarlyHints) }},
		"announced trailer": {"94", func(w http.ResponseWriter) {
			w.Header().Set("Trailer", "X-Sum, weir-cost")
			stream(w)
			w.Header().Set("Weir-Cost", `cu=6, model="small"`)
		}},
		"unannounced trailer": {"93", func(w http.ResponseWriter) { stream(w); w.Header().Set(http.TrailerPrefix+"weir-cost", "7") }},
		"malformed":           {"90", func(w http.ResponseWriter) { enforcer.SetCost(w, -1) }},
		"unbilled":            {"100", func(w http.ResponseWriter) { enforcer.SetCost(w, 50); w.WriteHeader(http.StatusBadGateway) }},
	} {
		t.Run(name, func(t *testing.T) {
			a := alone(t, costed)
			a.handle = func(w http.ResponseWriter, _ *http.Request) { c.handle(w) }
			server := a.serve()
			for _, path := range []string{"/", "/free"} {
				if seen, _ := fetch(t, server.Client(), server.URL+path); strings.Contains(strings.ToLower(seen), "weir-cost") {
					t.Errorf("%s showed the cost: %s", path, seen)
				}
			}
			server.Close()
			expect.Equal(t, "remaining", a.left(), c.left)
			expect.Equal(t, "counted as malformed", a.Stats().BadCosts == 1, name == "malformed")
			expect.Equal(t, "logged as malformed", strings.Contains(a.log.String(), "malformed"), name == "malformed")
		})
	}
}

func TestExcessCostIsOwed(t *testing.T) {
	story(t, plan("{name: rate, cu: 10, per: 1s}"), func(t *testing.T, a *app) {
		a.handle = func(w http.ResponseWriter, _ *http.Request) { enforcer.SetCost(w, 35) }
		a.expect(200, "GET /", keyA)
		expect.Equal(t, "the wait", a.expect(429, "GET /", keyA).Header().Get("Retry-After"), "3")
		time.Sleep(3 * time.Second)
		a.expect(200, "GET /", keyA)
	})
}

func TestHandlerCannotChangeTheLimitHeaders(t *testing.T) {
	a := alone(t, costed)
	a.handle = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Add("X-RateLimit-Limit", "666")
		w.Header()["X-RateLimit-Remaining"] = []string{"666"}
		w.Header().Set("Trailer", "X-RateLimit-Limit")
		expect.Equal(t, "SetWriteDeadline", http.NewResponseController(w).SetWriteDeadline(time.Time{}), nil)
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"X-RateLimit-Reset", "666")
	}
	server := a.serve()
	seen, h := fetch(t, server.Client(), server.URL)
	expect.Equal(t, "the handler's value is in "+seen, strings.Contains(seen, "[666") || strings.Contains(seen, " 666]"), false)
	expect.Contains(t, "headers", limitHeaders(h), "100 90 ")
}

func TestPanicStillSettles(t *testing.T) {
	for want, before := range map[string]http.HandlerFunc{"90": status(200), "100": func(http.ResponseWriter, *http.Request) {}} {
		story(t, costed, func(t *testing.T, a *app) {
			a.handle = func(w http.ResponseWriter, r *http.Request) { before(w, r); panic("broken") }
			func() {
				defer func() { expect.Equal(t, "the panic", recover(), any("broken")) }()
				a.send("GET /", keyA)
			}()
			expect.Equal(t, "remaining", a.left(), want)
		})
	}
}

func TestHangingUpIsNotFree(t *testing.T) {
	story(t, costed, func(t *testing.T, a *app) {
		ctx, hangUp := context.WithCancel(t.Context())
		a.handle = func(w http.ResponseWriter, _ *http.Request) { hangUp(); w.WriteHeader(http.StatusInternalServerError) }
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		r.Header.Set("X-API-Key", "secret-a")
		a.ServeHTTP(httptest.NewRecorder(), r)
		expect.Equal(t, "remaining", a.left(), "90")
	})
}

func TestKeptWriterReachesNoLaterRequest(t *testing.T) {
	story(t, costed, func(t *testing.T, a *app) {
		var kept http.ResponseWriter
		a.handle = func(w http.ResponseWriter, _ *http.Request) { kept = w }
		first := a.expect(200, "GET /", keyA)
		a.handle = func(http.ResponseWriter, *http.Request) {
			enforcer.SetCost(kept, 0)
			kept.WriteHeader(http.StatusBadGateway)
		}
		a.expect(200, "GET /", keyA)
		expect.Equal(t, "the first response's header", remaining(first), "90")
		expect.Equal(t, "remaining", a.left(), "80")
	})
}

// Echo's WrapMiddleware writes a handler's error so.
func TestWriterStillReachesItsClientAfterTheHandler(t *testing.T) {
	a := alone(t, costed)
	var kept http.ResponseWriter
	a.handle = func(w http.ResponseWriter, _ *http.Request) { kept = w }
	first := a.send("GET /", keyA)
	a.handle = nil
	second := a.send("GET /", keyA)
	http.Error(kept, "late", http.StatusNotFound)
	expect.Equal(t, "the first response", fmt.Sprint(first.Code, " ", first.Body), "404 late\n")
	expect.Equal(t, "the second", fmt.Sprint(second.Code, " ", second.Body), "200 ")
}

// The race detector is the judge: TimeoutHandler's own writer may be used so.
func TestAWriteThatRacesWithTheHandlersReturnTouchesNoPooledState(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 100, per: 1h}"))
	var late sync.WaitGroup
	a.handle = func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusOK)
		late.Go(func() { _, _ = w.Write([]byte(".")) })
	}
	for i := range 50 {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Header.Set("X-API-Key", "secret-a")
		http.TimeoutHandler(a, time.Minute, "").ServeHTTP(w, r)
		expect.Equal(t, "remaining", remaining(w), fmt.Sprint(99-i))
	}
	late.Wait()
}

func TestKeptHeadersKeepTheirValues(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 100, per: 1h, by: global}"))
	var requests, responses []http.Header
	for i := range 100 {
		responses = append(responses, a.send("GET /", []string{keyA, keyC}[i%2]).Header())
		requests = append(requests, a.last.Load().Header)
	}
	for i := range 100 {
		expect.Equal(t, "the account", requests[i].Get("Weir-Account"), []string{"acme", "other"}[i%2])
		expect.Equal(t, "remaining", responses[i].Get("X-RateLimit-Remaining"), fmt.Sprint(99-i))
	}
}

func TestHeaderEditedInPlaceReachesNoOtherResponse(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 50, per: 1h}"))
	before := a.send("GET /", keyB)
	a.send("GET /", keyA).Header()["X-Ratelimit-Limit"][0] = "9"
	expect.Equal(t, "the limit before", before.Header().Get("X-RateLimit-Limit"), "50")
	expect.Equal(t, "the limit after", a.send("GET /", keyB).Header().Get("X-RateLimit-Limit"), "50")
}
