package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/proxy"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

const rules = `
plans: {p: {limits: [{name: cu, cu: 1000000000, per: month}]}}
identify: {key: [bearer, "query:key"]}
routes:
  - {match: /, cu: 10}
  - {match: /look, cu: 0}
  - {match: POST /rpc, cu: 0, jsonrpc: {cheap: 1, dear: 1000000000}}
`

type rig struct {
	t               testing.TB
	enforcer        *enforcer.Enforcer
	proxy           *proxy.Proxy
	front, upstream *httptest.Server
	log             expect.Log
	// hungUp counts the requests whose client the front server has seen go, or that have ended.
	hungUp atomic.Int64
}

func start(t testing.TB, src string, upstream http.HandlerFunc) *rig {
	p, err := policy.Parse("test.yaml", []byte(src))
	expect.NoError(t, err)
	g := &rig{t: t, upstream: httptest.NewServer(upstream)}
	g.enforcer, err = enforcer.New(t.Context(), enforcer.Config{
		DataDir: t.TempDir(), Policy: p, Keys: map[string]enforcer.Identity{"s3cret": {Account: "acme", Plan: "p", KeyID: "k"}},
	})
	expect.NoError(t, err)
	g.proxy, err = proxy.New(g.enforcer, g.upstream.URL, zerolog.New(&g.log))
	expect.NoError(t, err)
	g.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		context.AfterFunc(r.Context(), func() { g.hungUp.Add(1) })
		g.proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		g.proxy.Close()
		g.front.Close()
		expect.NoError(t, g.enforcer.Close())
		g.upstream.Close()
	})
	return g
}

// send writes a request with a key, and the given lines after its headers.
func (g *rig) send(line string, more ...string) net.Conn {
	conn, err := net.Dial("tcp", g.front.Listener.Addr().String())
	expect.NoError(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	expect.NoError(g.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	lines := append([]string{line + " HTTP/1.1", "Host: api.example", "Authorization: Bearer s3cret"}, more...)
	_, err = io.WriteString(conn, strings.Join(lines, "\r\n")+"\r\n\r\n")
	expect.NoError(g.t, err)
	return conn
}

// fetch returns the response as it was on the wire.
func (g *rig) fetch(line string, more ...string) string {
	raw, err := io.ReadAll(g.send(line, append([]string{"Connection: close"}, more...)...))
	expect.NoError(g.t, err)
	return string(raw)
}

// spent waits for n requests to end, and returns the CU that they left on the quota.
func (g *rig) spent(n uint64) (cu int) {
	expect.Eventually(g.t, "the requests have ended", func() bool { s := g.enforcer.Stats(); return s.Admitted == n && s.InFlight == 0 })
	w := httptest.NewRecorder()
	g.enforcer.Middleware(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/look?key=s3cret", nil))
	_, err := fmt.Sscan(w.Header().Get("X-RateLimit-Remaining"), &cu)
	expect.NoError(g.t, err)
	return 1_000_000_000 - cu
}

func TestUpstreamSeesOnlyWhatCanBeBelieved(t *testing.T) {
	const identity = "/x?a=1 map[Weir-Account:[acme] Weir-Key-Id:[k] "
	for trust, want := range map[string]string{
		"": identity + "X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[api.example] X-Forwarded-Proto:[http]]",
		"trusted_proxies: [127.0.0.1/32]": identity +
			"X-Forwarded-For:[192.0.2.1, 127.0.0.1] X-Forwarded-Host:[api.example] X-Forwarded-Proto:[https] X-Real-Ip:[192.0.2.1]]",
	} {
		g := start(t, rules+trust, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, " ", r.Header) })
		_, got, _ := strings.Cut(g.fetch("GET /x?key=s3cret&a=1", "Connection: Weir-Account, weir-key-id", "Weir_Account: other",
			"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https", "X-Real-IP: 192.0.2.1"), "\r\n\r\n")
		expect.Equal(t, "the request", got, want)
	}
}

func TestResponsesStreamAndHideTheirCost(t *testing.T) {
	read := make(chan struct{})
	g := start(t, rules, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Weir-Cost", "1")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Weir-Cost, X-Sum")
		w.Header().Set("X-RateLimit-Limit", "5")
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-read
		w.Header().Set("Weir-Cost", "cu=42")
		w.Header().Set("X-Sum", "ok")
	})
	var seen string
	for lines := bufio.NewScanner(g.send("GET /", "Connection: close")); lines.Scan(); seen += lines.Text() + "\n" {
		if lines.Text() == "first" {
			close(read)
		}
	}
	if strings.Contains(seen, "Weir-Cost") || strings.Count(seen, "X-Ratelimit-Limit") != 1 || !strings.Contains(seen, "X-Sum: ok") {
		t.Errorf("the client saw:\n%s", seen)
	}
	expect.Equal(t, "spent", g.spent(1), 42)
}

func TestClientThatHangsUpPays(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(http.ResponseWriter, *http.Request)
		spent         int
	}{
		"the cost in the header": {after: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Weir-Cost", "42") }, spent: 42},
		"the cost in the trailer": {
			before: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Trailer", "Weir-Cost") },
			after: func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write(make([]byte, 1<<20))
				w.Header().Set("Weir-Cost", "42")
			},
			spent: 42,
		},
		"the route's cost, and a stream with no trailer is let go": {
			before: func(http.ResponseWriter, *http.Request) {},
			after:  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			spent:  10,
		},
		"nothing for the upstream's own 500": {after: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }},
		"when no status ever comes":          {after: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, spent: 10},
	} {
		t.Run(name, func(t *testing.T) {
			arrived, gone := make(chan struct{}), make(chan struct{})
			g := start(t, rules, func(w http.ResponseWriter, r *http.Request) {
				if c.before != nil {
					c.before(w, r)
					w.(http.Flusher).Flush()
				}
				close(arrived)
				<-gone
				c.after(w, r)
			})
			conn := g.send("GET /")
			<-arrived
			conn.Close()
			expect.Eventually(g.t, "the proxy has seen the client go", func() bool { return g.hungUp.Load() == 1 })
			close(gone)
			expect.Equal(t, "spent", g.spent(1), c.spent)
		})
	}
}

func TestEveryAdmittedRequestIsDelivered(t *testing.T) {
	var delivered atomic.Int64
	g := start(t, rules, func(http.ResponseWriter, *http.Request) { delivered.Add(1) })
	for range 50 {
		g.send("GET /").Close()
		g.send("POST /", "Content-Length: 4", "", "").Close()
	}
	expect.Equal(t, "spent", g.spent(100), 1000)
	expect.Equal(t, "delivered", delivered.Load(), 100)
}

func TestBrokenRequestBodyIsTheClientsFault(t *testing.T) {
	g := start(t, rules, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	line, err := bufio.NewReader(g.send("POST /", "Transfer-Encoding: chunked", "", "not a length")).ReadString('\r')
	expect.NoError(t, err)
	expect.Equal(t, "status", line, "HTTP/1.1 400 Bad Request\r")
	expect.Equal(t, "spent", g.spent(1), 10)
}

func TestUpstreamFailures(t *testing.T) {
	g := start(t, strings.Replace(rules, `"]}`, `"], forward: true}`, 1), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.RequestURI)
		conn.Close()
	})
	if cut := g.fetch("GET /cut"); !strings.HasSuffix(cut, "half\r\n") {
		t.Errorf("a response that was cut short must not look whole: %q", cut)
	}
	garbled := g.fetch("GET /?key=s3cret")
	g.upstream.Close()
	for _, got := range []string{garbled, g.fetch("GET /?key=s3cret")} {
		if !strings.HasPrefix(got, "HTTP/1.1 502") || !strings.Contains(got, "application/problem+json") || !strings.Contains(got, "X-Ratelimit-Limit") {
			t.Errorf("got %s", got)
		}
	}
	expect.Equal(t, "spent", g.spent(3), 10)
	g.front.Close()
	if log := g.log.String(); strings.Contains(log, "s3cret") || !strings.Contains(log, "not valid HTTP") || !strings.Contains(log, "refused") {
		t.Errorf("the log is %s", log)
	}
}

func TestSocketCallsAreCheckedOnTheWay(t *testing.T) {
	g := start(t, rules, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "5")
		w.Header().Set("Weir-Cost", "3")
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); err == nil {
				err = conn.Write(r.Context(), websocket.MessageText, message)
			}
		}
	})
	conn, res, err := websocket.Dial(t.Context(), g.front.URL+"/rpc?key=s3cret", nil) //nolint:bodyclose // the socket owns it
	expect.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	expect.Equal(t, "headers", fmt.Sprint(res.Header.Values("X-RateLimit-Limit"), res.Header.Values("Weir-Cost")), "[1000000000] []")
	for method, want := range map[string]string{"cheap": `"method":"cheap"`, "dear": "-32005"} {
		expect.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte(`{"id":1,"method":"`+method+`"}`)))
		_, answer, err := conn.Read(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, string(answer)+" has "+want, strings.Contains(string(answer), want), true)
	}
	g.proxy.Close()
	conn.CloseRead(t.Context())
	expect.Equal(t, "spent", g.spent(2), 4)
}

func TestBadUpstreamIsRefusedUnquoted(t *testing.T) {
	for _, upstream := range []string{"", "upstream:3000", "ftp://upstream", "http://", "http://user:s3cret@upstream", "http://s3cret%"} {
		if _, err := proxy.New(nil, upstream, zerolog.Nop()); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", upstream, err)
		}
	}
}

// BenchmarkProxy runs the client, the proxy and the upstream in one process.
func BenchmarkProxy(b *testing.B) {
	g := start(b, rules, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	target, err := url.Parse(g.upstream.URL)
	expect.NoError(b, err)
	bare := httputil.NewSingleHostReverseProxy(target)
	bare.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	for name, handler := range map[string]http.Handler{"bare": bare, "weir": g.proxy} {
		b.Run(name, func(b *testing.B) {
			front := httptest.NewServer(handler)
			defer front.Close()
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
			b.SetParallelism(8)
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				r, _ := http.NewRequest(http.MethodGet, front.URL, nil)
				r.Header.Set("Authorization", "Bearer s3cret")
				for pb.Next() {
					res, err := client.Do(r)
					if err != nil || res.StatusCode != http.StatusOK {
						b.Error(res, err)
						return
					}
					_, _ = io.Copy(io.Discard, res.Body)
					res.Body.Close()
				}
			})
		})
	}
}

func TestClientsTrailersAreDropped(t *testing.T) {
	g := start(t, rules, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "trailers: ", r.Trailer)
	})
	got := g.fetch("POST /rpc", "Transfer-Encoding: chunked", "Trailer: Weir-Account", "", "2", "{}", "0", "Weir-Account: other")
	expect.Contains(t, "the response", got, "trailers: map[]")
}
