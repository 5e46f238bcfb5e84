package wsgate

import (
	"time"

	"github.com/gobwas/ws"
)

const (
	// closeWait is how long a client that does not read can hold up its close frame.
	closeWait = time.Second
	// stallWait is how long a client has to finish a message, or to take an answer. Timers keep it, since the
	// connection's deadlines are the server's.
	stallWait = time.Minute
)

// timeMessage starts the clock if the next read waits for the rest of a message, whose start is held in memory.
func (c *Conn) timeMessage() {
	if c.overdue == nil && c.source.Buffered() == 0 && (c.in.fragmented || !c.in.betweenFrames()) {
		c.overdue = time.AfterFunc(stallWait, func() { c.End(ws.StatusPolicyViolation, "The message did not arrive in time.") })
	}
}

// End closes the connection, with a close frame first if one can be sent. Any goroutine may call it.
func (c *Conn) End(code ws.StatusCode, reason string) {
	// Closing also frees a blocked Write, which holds the lock.
	giveUp := time.AfterFunc(closeWait, func() { _ = c.Close() })
	defer giveUp.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open && !c.closed && c.out.betweenFrames() {
		_, _ = c.Conn.Write(ws.MustCompileFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(code, reason))))
	}
	c.closed = true
	_ = c.Close()
}
