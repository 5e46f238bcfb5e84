package enforcer

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gobwas/ws"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/internal/wsgate"
)

// maxHead bounds the response header that a handler writes on a hijacked connection.
const maxHead = 1 << 20

// A socket is a hijacked connection. Its request ends once the handler has returned and the connection is closed.
type socket struct {
	net.Conn // nil until the hijack; then the gate, if there is one
	raw      net.Conn
	exchange *exchange
	holders  atomic.Int32
	closed   atomic.Bool

	// calls is set if each message is to be decided: it is the request that they are decided as.
	calls *decide.Request
	who   credentials
	gate  *wsgate.Conn
	// pricing keeps an upgrade that borrows its calls' route from costing as much as a call.
	pricing decide.Pricing

	mu       sync.Mutex
	head     []byte // what the handler has written of its response header
	headSent bool

	metering sync.Mutex   // guards the exchange's check, and what follows
	aged     bool         // recordIfLasting has seen it before
	tail     *decide.Tail // set once it has been recorded
}

// screenUpgrade withdraws an upgrade that would carry unchecked requests, and otherwise returns its socket.
func screenUpgrade(c *decide.Check, r *http.Request) *socket {
	protocols := strings.ToLower(strings.Join(r.Header["Upgrade"], ","))
	method, rpc := inbound.CallMethod(c)
	switch {
	case rpc && protocols == "websocket" && r.Method == http.MethodGet:
		delete(r.Header, "Sec-Websocket-Extensions")
		s := &socket{calls: &decide.Request{Method: method}}
		if c.Match.Exempt || c.Match.Route.Pattern == "" { // or it would escape the key, limits and rewrite of its calls
			_ = c.RouteAs(method) // CallMethod has just matched it
			s.pricing = decide.Pricing{CU: 1, HasCU: true}
		}
		return s
	case rpc || strings.Contains(protocols, "h2") || strings.Contains(protocols, "http/") || strings.Contains(protocols, "tls/"):
		delete(r.Header, "Upgrade")
		inbound.RemoveTokens(r.Header, "Connection", r.Header["Connection"], func(token string) bool { return strings.EqualFold(token, "upgrade") })
		return nil
	}
	return new(socket)
}

// remember keeps the request as the client sent it.
func (s *socket) remember(c *decide.Check, who credentials) {
	if account, _ := c.Caller(); account == "" {
		who = credentials{failure: notIdentified} // a public route's socket does not depend on a key that was no good
	}
	if s.who = who; s.calls != nil {
		s.calls = &decide.Request{
			Method: s.calls.Method, Host: c.Host, URL: new(*c.URL), Header: c.Header.Clone(), Peer: c.Peer, OnSocket: true,
		}
	}
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil || w.exchange == over {
		return conn, buffers, err
	}
	if w.socket == nil {
		w.socket = new(socket)
	}
	s := w.socket
	s.Conn, s.raw, s.exchange, s.headSent = conn, conn, w.exchange, w.response.Status() != 0
	s.holders.Store(2)
	reader := buffers.Reader
	if s.calls != nil {
		s.gate = wsgate.New(conn, buffers.Reader, payload.MaxBytes, s.decideCall)
		s.Conn, reader = s.gate, bufio.NewReader(s.gate)
		if s.headSent {
			_ = s.gate.Open() // nothing is waiting to be written
		}
	}
	if !w.enforcer.sockets.add(s) {
		s.end(ws.StatusGoingAway, shuttingDown)
	}
	return s, bufio.NewReadWriter(reader, bufio.NewWriter(s)), nil
}

// Write treats the response header as WriteHeader would have, since a handler that hijacks writes its own.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.headSent {
		return s.Conn.Write(p)
	}
	const start, end = "HTTP/1.", "\r\n\r\n"
	searched := max(len(s.head)-len(end), 0)
	s.head = append(s.head, p...)
	var head, rest []byte
	if n := min(len(s.head), len(start)); string(s.head[:n]) != start[:n] {
		s.exchange.response.SetStatus(http.StatusSwitchingProtocols)
		rest = s.head
	} else if i := bytes.Index(s.head[searched:], []byte(end)); i >= 0 {
		i += searched + len(end)
		head, rest = s.commit(s.head[:i]), s.head[i:]
	} else if len(s.head) <= maxHead {
		return len(p), nil
	} else {
		return 0, errors.New("enforcer: the response header on a hijacked connection has no end")
	}
	s.head, s.headSent = nil, true
	_, err := s.raw.Write(head)
	if err == nil && s.gate != nil {
		if s.exchange.response.Status() != http.StatusSwitchingProtocols {
			_, err = s.raw.Write(rest)
			return len(p), err
		}
		err = s.gate.Open()
	}
	if err == nil && len(rest) > 0 {
		_, err = s.Conn.Write(rest)
	}
	return len(p), err
}

func (s *socket) commit(head []byte) []byte {
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(head)))
	line, _ := reader.ReadLine()
	header, err := reader.ReadMIMEHeader()
	_, code, _ := strings.Cut(line, " ")
	status, _ := strconv.Atoi(code[:min(len(code), 3)])
	if err != nil || status < http.StatusContinue {
		return head // not HTTP after all
	}
	s.metering.Lock() // a Close from another goroutine may be releasing the check
	s.exchange.commit(http.Header(header), status)
	s.metering.Unlock()
	out := bytes.NewBufferString(line + "\r\n")
	_ = http.Header(header).Write(out) // a Buffer takes every write
	return append(out.Bytes(), "\r\n"...)
}

// CloseWrite passes on a half-close.
func (s *socket) CloseWrite() error {
	if half, ok := s.raw.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return io.ErrClosedPipe
}

func (s *socket) Close() error {
	err := s.raw.Close()
	if s.closed.CompareAndSwap(false, true) {
		s.exchange.enforcer.sockets.remove(s)
		s.release()
	}
	return err
}

// leave runs when the handler that hijacked the connection has returned or panicked.
func (s *socket) leave(h http.Header, returned bool) {
	s.exchange.scrub(h)
	if !returned {
		_ = s.Close() // the server does not close a hijacked connection
	}
	s.release()
}

func (s *socket) release() {
	if s.holders.Add(-1) != 0 {
		return
	}
	s.metering.Lock()
	defer s.metering.Unlock()
	if s.exchange.settle(); s.tail != nil {
		s.tail.Finish()
	}
}

// recordIfLasting records the request of a socket that was also open at the previous call. It may stay open for hours,
// and the process may be killed first.
func (s *socket) recordIfLasting() {
	s.metering.Lock()
	defer s.metering.Unlock()
	if x := s.exchange; s.aged && x.check != nil && x.response.Status() != 0 {
		s.tail, x.check = x.check.FinishEarly(), nil
	}
	s.aged = true
}

// end closes the connection from Weir's side. Only a gated socket is known to be between frames, and so gets a reason.
func (s *socket) end(code ws.StatusCode, reason string) {
	if s.gate != nil {
		s.gate.End(code, reason)
	}
	_ = s.Close()
}
