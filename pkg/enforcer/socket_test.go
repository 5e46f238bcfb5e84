package enforcer_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// echo sends its 101 through WriteHeader, and would compress if it were offered.
func echo(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

// detachedEcho writes its own 101 on the hijacked connection, and returns while the socket lives on.
func detachedEcho(w http.ResponseWriter, r *http.Request) {
	conn, _, _, err := ws.HTTPUpgrader{Header: http.Header{"Weir-Cost": {"1"}}}.Upgrade(r, w)
	if err != nil {
		return
	}
	go func() {
		defer conn.Close()
		for {
			message, op, err := wsutil.ReadClientData(conn)
			if err != nil || wsutil.WriteServerMessage(conn, op, message) != nil {
				return
			}
		}
	}()
}

type client struct {
	t   *testing.T
	ctx context.Context
	*websocket.Conn
	header http.Header
}

func dial(t *testing.T, url, secret string) *client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	conn, res, err := websocket.Dial(ctx, url, &websocket.DialOptions{ //nolint:bodyclose // the socket owns it
		HTTPHeader: http.Header{"X-Api-Key": {secret}}, CompressionMode: websocket.CompressionContextTakeover,
	})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &client{t, ctx, conn, res.Header}
}

func (c *client) call(message string) string {
	c.t.Helper()
	expect.NoError(c.t, c.Write(c.ctx, websocket.MessageText, []byte(message)))
	_, answer, err := c.Read(c.ctx)
	expect.NoError(c.t, err)
	return string(answer)
}

func (c *client) closeStatus() websocket.StatusCode {
	_, _, err := c.Read(c.ctx)
	return websocket.CloseStatus(err)
}

func TestEachCallOnASocketIsCharged(t *testing.T) {
	for name, handle := range map[string]http.HandlerFunc{"echo": echo, "detached": detachedEcho} {
		t.Run(name, func(t *testing.T) {
			a := alone(t, plan("{name: cu, cu: 100, per: month}", "{name: sockets, concurrent: 1}")+rpcRoute)
			a.handle = handle
			c := dial(t, a.serve().URL+"/rpc", "secret-a")
			expect.Equal(t, "remaining at the upgrade", c.header.Get("X-RateLimit-Remaining"), "99")
			expect.Equal(t, "cost and extensions", c.header.Get("Weir-Cost")+c.header.Get("Sec-WebSocket-Extensions"), "")

			expect.Equal(t, "three calls", c.call(batch("call", 3)), batch("call", 3))
			refusal := c.call(`{"id":"x","method":"call"}`)
			expect.Contains(t, "a call too many", refusal, `{"jsonrpc":"2.0","id":"x","error":{"code":-32005,`)
			expect.Contains(t, "a call too many", refusal, `"status":429,"limit":"cu","retry_after":`)
			expect.Equal(t, "errors for a batch", strings.Count(c.call(batch("call", 2)), `"id":1,"error"`), 2)
			expect.Contains(t, "a batch that cannot fit", c.call(batch("call", 4)), "Split it")
			expect.Contains(t, "an ambiguous call", c.call(`{"id":7,"method":"free","method":"call"}`), `"id":7,"error":{"code":-32600`)
			expect.Contains(t, "no JSON", c.call("hello"), `"id":null`)
			expect.NoError(t, c.Write(c.ctx, websocket.MessageText, []byte(`{"method":"call"}`)))
			expect.Equal(t, "a call after a refused notification", c.call(`{"method":"x"}`), `{"method":"x"}`)

			expect.Equal(t, "a second socket's limit", a.expect(429, "GET /", keyA).Header().Get("X-RateLimit-Limit"), "1")
			expect.NoError(t, c.Close(websocket.StatusNormalClosure, ""))
			expect.Eventually(t, "the socket's place is free", func() bool { return a.Stats().InFlight == 0 })
			expect.Equal(t, "admitted", a.Stats().Admitted, 3)
		})
	}
}

func TestOtherSocketsAreOneRequest(t *testing.T) {
	a := alone(t, plan(twoAMinute)+rpcRoute)
	a.handle = echo
	c := dial(t, a.serve().URL+"/chat", "secret-a")
	expect.Contains(t, "extensions", c.header.Get("Sec-WebSocket-Extensions"), "deflate")
	for i := range 5 {
		expect.Equal(t, "echo", c.call(fmt.Sprint("hello ", i)), fmt.Sprint("hello ", i))
	}
	expect.Equal(t, "stats", a.Stats(), enforcer.Stats{Admitted: 1, InFlight: 1, Counters: 1})
}

func TestSocketTakesItsCallsRouteIfItHasNone(t *testing.T) {
	const rpc = `{match: POST /rpc, cu: 0, jsonrpc: {call: 26}, limits: [{name: sockets, concurrent: 1}]}`
	for name, routes := range map[string]string{"unrouted": rpc, "exempt": rpc + ", {match: GET /rpc, exempt: true}"} {
		t.Run(name, func(t *testing.T) {
			a := alone(t, plan("{name: cu, cu: 30, per: month}")+"routes: ["+routes+"]")
			a.handle = echo
			a.expect(401, "GET /rpc", "Connection: Upgrade", "Upgrade: websocket")
			c := dial(t, a.serve().URL+"/rpc", "secret-a")
			c.call(batch("call", 1))
			expect.Contains(t, "a call too many", c.call(batch("call", 1)), `"limit":"cu"`)
			a.expect(429, "GET /rpc", keyA, "Connection: Upgrade", "Upgrade: websocket")
		})
	}
}

// The request ends, and its Check goes to another, while the handler's goroutine is still writing the header.
func TestSocketClosedUnderItsHeader(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 1000, per: 1h}"))
	hijacked := make(chan net.Conn, 1)
	a.handle = func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		expect.NoError(t, err)
		hijacked <- conn
	}
	for range 100 {
		server, _ := net.Pipe()
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-API-Key", "secret-a")
		a.ServeHTTP(hijackable{httptest.NewRecorder(), server}, r)
		conn := <-hijacked
		var both sync.WaitGroup
		both.Go(func() { _, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n") })
		both.Go(func() { _ = conn.Close() })
		both.Wait()
	}
	expect.Equal(t, "in flight", a.Stats().InFlight, 0)
}

type hijackable struct {
	http.ResponseWriter
	conn net.Conn
}

func (h hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.conn, bufio.NewReadWriter(bufio.NewReader(h.conn), nil), nil
}

func TestCallsAreCheckedOnASocketTakenUpAfterTheHandler(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 3, per: 1h}")+"routes: [{match: /, jsonrpc: {call: 1}}]")
	var kept http.ResponseWriter
	a.handle = func(w http.ResponseWriter, _ *http.Request) { kept = w }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.ServeHTTP(w, r)
		echo(kept, r)
	}))
	defer server.Close()
	conn, _, _, err := ws.Dialer{Header: ws.HandshakeHeaderHTTP{"X-Api-Key": {"secret-a"}}}.Dial(t.Context(), "ws://"+server.Listener.Addr().String())
	expect.NoError(t, err)
	defer conn.Close()
	expect.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	const call = `{"id":1,"method":"call"}`
	for i := range 4 {
		expect.NoError(t, wsutil.WriteClientText(conn, []byte(call)))
		answer, err := wsutil.ReadServerText(conn)
		expect.NoError(t, err)
		expect.Equal(t, "echoed", string(answer) == call, i < 2)
	}
}
