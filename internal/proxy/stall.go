package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// patience sets a client's deadlines. Each covers one read or write, so a stream may last, and be silent, for any time.
// Their errors mean that the connection is gone, which the read or write then reports.
type patience struct {
	control http.ResponseController
	wait    time.Duration
}

func (p *Proxy) patience(w http.ResponseWriter) patience {
	return patience{*http.NewResponseController(w), p.stallWait}
}

func (p *patience) awaitRead()  { _ = p.control.SetReadDeadline(time.Now().Add(p.wait)) }
func (p *patience) readAll()    { _ = p.control.SetReadDeadline(time.Time{}) }
func (p *patience) awaitWrite() { _ = p.control.SetWriteDeadline(time.Now().Add(p.wait)) }
func (p *patience) wrote()      { _ = p.control.SetWriteDeadline(time.Time{}) }

// A clientBody times each read, and notes whether it was the client that broke the request.
type clientBody struct {
	io.ReadCloser
	patience        patience
	broken, stalled atomic.Bool

	mu       sync.Mutex
	detached bool
}

func (b *clientBody) Read(p []byte) (int, error) {
	b.whileAttached(b.patience.awaitRead)
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.stalled.Store(true)
	case errors.Is(err, io.EOF):
		b.whileAttached(b.patience.readAll) // the server now watches for a hang-up, and would take a timeout for one
	default:
		b.broken.Store(true)
	}
	b.detach()
	return n, err
}

func (b *clientBody) whileAttached(setDeadline func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.detached {
		setDeadline()
	}
}

// detach stops the deadlines. The transport may read on after the handler returns, when the connection is not its own.
func (b *clientBody) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.detached = true
}

// A clientConn is an upgraded connection whose writes are timed.
type clientConn struct {
	net.Conn
	wait time.Duration
}

func (c *clientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.wait))
	defer func() { _ = c.SetWriteDeadline(time.Time{}) }()
	return c.Conn.Write(p)
}

// CloseWrite passes on a half-close, which the middleware's connections take.
func (c *clientConn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }
