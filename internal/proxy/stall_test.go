package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

const brief = 100 * time.Millisecond

func TestStalledUploadGets408(t *testing.T) {
	g := start(t, rules, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	g.proxy.Hurry(brief, time.Minute)
	expect.Contains(t, "the response", g.fetch("POST /x", "Content-Length: 100"), "did not arrive in time")
	expect.Equal(t, "spent", g.spent(1), 0)

	// The server reads the body of a request that was turned away, to keep the connection.
	raw, err := io.ReadAll(g.send("POST /x", "Authorization: Bearer other", "Content-Length: 100"))
	expect.NoError(t, err)
	expect.Contains(t, "the response", string(raw), "Weir-Request-Id: ")
}

func TestClientThatStopsReadingIsLetGo(t *testing.T) {
	for _, upgrade := range [][]string{nil, {"Connection: upgrade", "Upgrade: stream"}} {
		g := start(t, rules, func(w http.ResponseWriter, r *http.Request) {
			var out io.Writer = w
			if r.Header["Upgrade"] != nil {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: stream\r\n\r\n")
				out = conn
			}
			for chunk := make([]byte, 64<<10); ; {
				if _, err := out.Write(chunk); err != nil {
					return
				}
			}
		})
		g.proxy.Hurry(brief, time.Minute)
		g.send("GET /x", upgrade...)
		expect.Eventually(t, "the proxy has hung up", func() bool { return g.hungUp.Load() == 1 })
		expect.Equal(t, "spent", g.spent(1), 10)
	}
}

func TestQuietStreamOutlastsTheStallWait(t *testing.T) {
	const wait = time.Second
	g := start(t, rules, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, r.Body)
		w.(http.Flusher).Flush()
		time.Sleep(wait * 3 / 2)
		_, _ = io.WriteString(w, "the end")
	})
	g.proxy.Hurry(wait, time.Minute)
	const rest = "Content-Length: 6\r\n\r\n{}" // send ends it with four more bytes
	streamed, priced := g.send("POST /x", "Connection: close", rest), g.send("POST /rpc", "Connection: close", rest)
	for _, conn := range []io.Reader{streamed, priced} {
		raw, err := io.ReadAll(conn)
		expect.NoError(t, err)
		expect.Contains(t, "the stream", string(raw), "the end\r\n0\r\n")
	}
}

func TestSilentUpstreamGets504(t *testing.T) {
	g := start(t, rules, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	g.proxy.Hurry(time.Minute, brief)
	status, _, _ := strings.Cut(g.fetch("GET /x"), "\r\n")
	expect.Equal(t, "the status", status, "HTTP/1.1 504 Gateway Timeout")
	expect.Equal(t, "spent", g.spent(1), 0)
}
