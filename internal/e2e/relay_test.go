package e2e

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
)

// A step is a point in a process's work that shows in its traffic.
type step string

const (
	fetching      step = "fetching"
	beginning     step = "beginning an insert"
	sendingRows   step = "sending rows"
	hearingStored step = "hearing that the rows are stored"
	acknowledging step = "acknowledging"
	hearingLogged step = "hearing that a batch is in the log"
	rollingUp     step = "rolling up"
	sealing       step = "sealing"
)

// outside marks the steps of an insert of outside events.
const outside step = ", of outside events"

// A chunk is what one read took from one side of a connection.
type chunk struct {
	data     []byte
	toServer bool
	step     step
}

// A filter sees each chunk before it is passed on, and returns how much of it to pass. Less than all cuts the
// connection, and a filter that blocks stalls that direction.
type filter func(chunk) int

// A relay is a TCP proxy on loopback, through which a test breaks one process's connections to one server.
type relay struct {
	address, target string
	filter          atomic.Pointer[filter]
}

func startRelay(t testing.TB, target string) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{address: listener.Addr().String(), target: target}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	var c conversation
	pump := func(from, to net.Conn) {
		defer client.Close()
		defer server.Close()
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			pass, step := n, c.follow(buf[:n], to == server)
			if f := r.filter.Load(); f != nil {
				pass = (*f)(chunk{buf[:n], to == server, step})
			}
			if _, err := to.Write(buf[:pass]); err != nil || pass < n {
				return
			}
		}
	}
	go pump(server, client)
	pump(client, server)
}

// apply puts a filter in force until undo is called.
func (r *relay) apply(f filter) (undo func()) {
	r.filter.Store(&f)
	return func() { r.filter.Store(nil) }
}

// cut ends every connection that says anything, until undo is called.
func (r *relay) cut() (undo func()) { return r.apply(func(chunk) int { return 0 }) }

// trap gives the next chunk of a step to f, and closes sprung when f has returned.
func (r *relay) trap(at step, f filter) (sprung <-chan struct{}) {
	done := make(chan struct{})
	var taken atomic.Bool
	r.apply(func(c chunk) int {
		if c.step != at || taken.Swap(true) {
			return len(c.data)
		}
		defer close(done)
		return f(c)
	})
	return done
}

// A conversation tells the steps of one connection apart. Neither protocol compresses the text that it looks for.
type conversation struct {
	mu         sync.Mutex
	insert, of step
}

func (c *conversation) follow(data []byte, toServer bool) step {
	c.mu.Lock()
	defer c.mu.Unlock()
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	switch {
	case toServer && c.insert == beginning:
		c.insert = sendingRows
		return sendingRows + c.of
	case !toServer && c.insert == sendingRows:
		c.insert = ""
		return hearingStored + c.of
	case toServer && has("INSERT INTO event_rows"):
		c.insert, c.of = beginning, ""
		return beginning
	case toServer && has("INSERT INTO outside_rows"):
		c.insert, c.of = beginning, outside
		return beginning + outside
	case toServer && has("INSERT INTO usage_"):
		return rollingUp
	case toServer && has("INSERT INTO seals"):
		return sealing
	case !toServer && has(`{"stream":"`+bus.LogStream+`"`):
		return hearingLogged
	case !has("$JS.ACK.") || !has("."+bus.LogStream+"."):
		return ""
	case toServer:
		return acknowledging
	}
	return fetching
}
