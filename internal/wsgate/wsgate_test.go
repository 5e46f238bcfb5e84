package wsgate_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gobwas/ws"

	"github.com/weirmeter/weir/internal/wsgate"
)

// wire collects what the client is sent.
type wire struct {
	net.Conn
	sent   bytes.Buffer
	closed bool
}

func (w *wire) Write(p []byte) (int, error) { return w.sent.Write(p) }
func (w *wire) Close() error                { w.closed = true; return nil }

// check refuses messages that start with "no".
func check(message []byte) (bool, []byte, error) {
	if string(message) == "revoked" {
		return false, nil, errors.New("revoked")
	}
	return !bytes.HasPrefix(message, []byte("no")), append([]byte("refused "), message...), nil
}

func open(t *testing.T, client io.Reader) (*wsgate.Conn, *wire) {
	w := new(wire)
	gate := wsgate.New(w, bufio.NewReader(client), 1000, check)
	if err := gate.Open(); err != nil {
		t.Fatal(err)
	}
	return gate, w
}

func plain(op ws.OpCode, fin bool, payload string) []byte {
	return ws.MustCompileFrame(ws.NewFrame(op, fin, []byte(payload)))
}

func masked(op ws.OpCode, fin bool, payload string) []byte {
	return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(op, fin, []byte(payload)), [4]byte{1, 2, 3, 4}))
}

// frames lists each frame as its opcode and payload.
func frames(t *testing.T, data []byte) (list []string) {
	for r := bytes.NewBuffer(data); r.Len() > 0; {
		h, err := ws.ReadHeader(r)
		if err != nil || int(h.Length) > r.Len() {
			t.Fatalf("a frame after %q is corrupt: %v", list, err)
		}
		payload := r.Next(int(h.Length))
		ws.Cipher(payload, h.Mask, 0)
		list = append(list, fmt.Sprintf("%d %s", h.OpCode, payload))
	}
	return list
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// stutter gives one byte at a time, with a timeout before each.
type stutter struct {
	io.Reader
	timedOut bool
}

func (s *stutter) Read(p []byte) (int, error) {
	if s.timedOut = !s.timedOut; s.timedOut {
		return 0, os.ErrDeadlineExceeded
	}
	return iotest.OneByteReader(s.Reader).Read(p)
}

func TestMessagesAreDecidedWhole(t *testing.T) {
	long := strings.Repeat("y", 300)
	client := slices.Concat(
		masked(ws.OpText, false, "n"), masked(ws.OpPing, true, "ping"), masked(ws.OpContinuation, false, ""), masked(ws.OpContinuation, true, "o!"),
		masked(ws.OpBinary, false, long), masked(ws.OpContinuation, true, "es"), masked(ws.OpText, true, ""), masked(ws.OpClose, true, ""))
	for _, source := range []io.Reader{bytes.NewReader(client), &stutter{Reader: bytes.NewReader(client)}} {
		gate, w := open(t, source)
		var server bytes.Buffer
		for err := os.ErrDeadlineExceeded; errors.Is(err, os.ErrDeadlineExceeded); {
			_, err = server.ReadFrom(gate)
		}
		expect(t, "the server read", frames(t, server.Bytes()), "9 ping", "2 "+long+"es", "1 ", "8 ")
		expect(t, "the client read", frames(t, w.sent.Bytes()), "1 refused no!")
	}
}

func TestAnswersWaitForTheServersMessage(t *testing.T) {
	long := strings.Repeat("a", 200)
	message := slices.Concat(plain(ws.OpText, false, long), plain(ws.OpPong, true, ""), plain(ws.OpContinuation, true, "b"))
	server := slices.Concat(message, plain(ws.OpText, true, "next"))
	random := rand.New(rand.NewPCG(1, 2))
	for cut := 1; cut < len(message); cut++ {
		gate, w := open(t, bytes.NewReader(masked(ws.OpText, true, "no")))
		_, err := gate.Write(server[:cut])
		_, readErr := io.ReadAll(gate)
		for piece := range slices.Chunk(server[cut:], 1+random.IntN(30)) {
			if n, _ := gate.Write(piece); n != len(piece) || err != nil || readErr != nil {
				t.Fatalf("wrote %d of %d: %v, %v", n, len(piece), err, readErr)
			}
		}
		expect(t, fmt.Sprint("cut at ", cut), frames(t, w.sent.Bytes()), "1 "+long, "10 ", "0 b", "1 refused no", "1 next")
	}
}

func TestBadInputEndsTheSocket(t *testing.T) {
	compressed := masked(ws.OpText, true, "x")
	compressed[0] |= 0x40
	half := strings.Repeat("x", 501)
	for name, c := range map[string]struct {
		client []byte
		want   ws.StatusCode
	}{
		"unmasked":     {plain(ws.OpText, true, "x"), ws.StatusProtocolError},
		"compressed":   {compressed, ws.StatusProtocolError},
		"continuation": {masked(ws.OpContinuation, true, "x"), ws.StatusProtocolError},
		"interleaved":  {slices.Concat(masked(ws.OpText, false, "x"), masked(ws.OpText, true, "x")), ws.StatusProtocolError},
		"too long":     {slices.Concat(masked(ws.OpText, false, half), masked(ws.OpContinuation, true, half)), ws.StatusMessageTooBig},
		"huge header":  {[]byte("\x81\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"), ws.StatusMessageTooBig},
		"revoked":      {masked(ws.OpText, true, "revoked"), ws.StatusPolicyViolation},
	} {
		gate, w := open(t, bytes.NewReader(append(c.client, masked(ws.OpText, true, "later")...)))
		passed, err := io.ReadAll(gate)
		if len(passed) > 0 || err == nil || !w.closed {
			t.Fatalf("%s: passed %q, with error %v and closed %t", name, passed, err, w.closed)
		}
		expect(t, name, frames(t, w.sent.Bytes()), "8 "+string(ws.NewCloseFrameBody(c.want, err.Error())))
	}
}
