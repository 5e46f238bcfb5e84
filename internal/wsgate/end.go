package wsgate

import (
	"time"

	"github.com/gobwas/ws"
)

// closeWait is how long a client that does not read can hold up its close frame.
const closeWait = time.Second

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
