// Package wsgate stands between a WebSocket server and its connection, and lets each of the client's messages through
// or answers it in the server's place. The socket must have no extension, since a compressed message cannot be read.
package wsgate

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/gobwas/ws"
)

// maxWaiting bounds the answers that wait for the server to end a message.
const maxWaiting = 4 << 20

// keptBuffer is the most that an idle socket keeps of a large message's buffers.
const keptBuffer = 64 << 10

// A Check decides one whole message, which it must not keep. With pass, the server gets the message. Otherwise the
// client gets the answer, if there is one. An error ends the socket, and its text is the reason in the close frame.
type Check func(message []byte) (pass bool, answer []byte, err error)

// A Conn is the server's end of a socket. One goroutine may read while others write.
type Conn struct {
	net.Conn
	check      Check
	maxMessage int

	source  *bufio.Reader
	in      scanner
	opCode  ws.OpCode // of the message
	message []byte
	control []byte
	passed  bytes.Buffer // frames that the server has yet to read
	ended   error
	overdue *time.Timer // set once part of a message has had to wait for the rest

	mu      sync.Mutex // orders writes, and guards what follows
	out     scanner
	open    bool
	closed  bool // a close frame has begun, and nothing may follow it
	waiting []byte
}

// New gates conn. The client's bytes are read from source, which may hold some already.
func New(conn net.Conn, source *bufio.Reader, maxMessage int, check Check) *Conn {
	return &Conn{Conn: conn, source: source, maxMessage: maxMessage, check: check}
}

// Open says that the handshake has been sent, past the gate, so that answers may follow it.
func (c *Conn) Open() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = true
	return c.flushLocked()
}

// Read returns the client's control frames, and the messages that passed, each as one frame.
// It can be called again after a timeout.
func (c *Conn) Read(p []byte) (int, error) {
	for c.passed.Len() == 0 {
		if c.ended != nil {
			return 0, c.ended
		}
		if c.passed.Cap() > keptBuffer {
			c.passed = bytes.Buffer{}
		}
		c.timeMessage()
		if _, err := c.source.Peek(1); err != nil {
			return 0, err
		}
		if code, err := c.scan(); err != nil {
			c.ended = err
			c.End(code, err.Error())
		}
	}
	return c.passed.Read(p)
}

// scan takes one step through the bytes in hand. With an error it returns the status to close with.
func (c *Conn) scan() (ws.StatusCode, error) {
	state := ws.StateServerSide
	if c.in.fragmented {
		state |= ws.StateFragmented
	}
	data, _ := c.source.Peek(c.source.Buffered())
	n, what, err := c.in.step(data)
	header := c.in.header
	if err == nil && what == wholeHeader {
		err = ws.CheckHeader(header, state)
	}
	if err != nil {
		return ws.StatusProtocolError, err
	}
	payload := &c.message
	if header.OpCode.IsControl() {
		payload = &c.control
	}
	switch {
	case what == somePayload:
		*payload = append(*payload, data[:n]...)
	case what == wholeHeader && header.OpCode.IsData():
		if header.Length > int64(c.maxMessage-len(c.message)) {
			return ws.StatusMessageTooBig, fmt.Errorf("a message may be at most %d bytes", c.maxMessage)
		}
		if header.OpCode != ws.OpContinuation {
			c.opCode = header.OpCode
		}
	}
	_, _ = c.source.Discard(n) // they are buffered
	if !c.in.betweenFrames() {
		return 0, nil
	}
	if c.overdue != nil && !c.in.fragmented {
		c.overdue.Stop()
		c.overdue = nil
	}
	ws.Cipher((*payload)[len(*payload)-int(header.Length):], header.Mask, 0)
	if header.OpCode.IsControl() {
		c.pass(header.OpCode, c.control)
		c.control = c.control[:0]
	} else if header.Fin {
		return ws.StatusPolicyViolation, c.decide()
	}
	return 0, nil
}

func (c *Conn) decide() error {
	message := c.message
	if c.message = message[:0]; cap(message) > keptBuffer {
		c.message = nil
	}
	pass, answer, err := c.check(message)
	switch {
	case err != nil:
		return err
	case pass:
		c.pass(c.opCode, message)
	case answer != nil:
		return c.answer(ws.NewTextFrame(answer))
	}
	return nil
}

func (c *Conn) pass(op ws.OpCode, payload []byte) {
	_ = ws.WriteFrame(&c.passed, ws.MaskFrameInPlace(ws.NewFrame(op, true, payload))) // a Buffer takes every write
}

// answer sends a frame now, or else once the server has ended the message that it is sending.
func (c *Conn) answer(frame ws.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) > maxWaiting {
		return errors.New("too many refused calls are waiting for their answer")
	}
	c.waiting = append(c.waiting, ws.MustCompileFrame(frame)...)
	return c.flushLocked()
}

func (c *Conn) mayAnswerLocked() bool {
	return c.open && !c.closed && c.out.betweenFrames() && !c.out.fragmented
}

func (c *Conn) flushLocked() error {
	if len(c.waiting) == 0 || !c.mayAnswerLocked() {
		return nil
	}
	defer time.AfterFunc(stallWait, func() { _ = c.Close() }).Stop()
	_, err := c.Conn.Write(c.waiting)
	c.waiting = nil
	return err
}

// Write sends the server's frames, and the waiting answers between its messages.
func (c *Conn) Write(p []byte) (written int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for end := 0; end < len(p); {
		n, what, err := c.out.step(p[end:])
		if err != nil {
			return written, err
		}
		end += n
		c.closed = c.closed || what == wholeHeader && c.out.header.OpCode == ws.OpClose
		if end < len(p) && (len(c.waiting) == 0 || !c.mayAnswerLocked()) {
			continue
		}
		n, err = c.Conn.Write(p[written:end])
		if written += n; err == nil {
			err = c.flushLocked()
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
