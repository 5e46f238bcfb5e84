package wsgate_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gobwas/ws"
)

// Whatever a client sends, and however it is cut up, the server reads whole frames and no message that was refused.
func FuzzRead(f *testing.F) {
	f.Add(slices.Concat(masked(ws.OpText, true, "yes"), masked(ws.OpBinary, true, "no"), masked(ws.OpClose, true, "")))
	f.Add(slices.Concat(masked(ws.OpText, false, "n"), masked(ws.OpPing, true, "p"), masked(ws.OpContinuation, true, "o")))
	f.Add(masked(ws.OpText, true, strings.Repeat("y", 200)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		read := func(client io.Reader) []string {
			gate, wire := open(t, client)
			passed, _ := io.ReadAll(gate)
			frames(t, wire.sent.Bytes())
			return frames(t, passed)
		}
		passed := read(bytes.NewReader(sent))
		expect(t, "a byte at a time", read(iotest.OneByteReader(bytes.NewReader(sent))), passed...)
		for _, frame := range passed {
			for _, op := range []ws.OpCode{ws.OpContinuation, ws.OpText, ws.OpBinary} {
				if strings.HasPrefix(frame, fmt.Sprintf("%d no", op)) {
					t.Errorf("the server read %q", frame)
				}
			}
		}
	})
}
