package wsgate

import (
	"bytes"
	"errors"
	"io"

	"github.com/gobwas/ws"
)

// A scanner finds the frames in one direction of a socket, however its bytes are cut up.
type scanner struct {
	header ws.Header // of the current frame
	left   int64     // of its payload
	// fragmented says that a data message has begun and its last frame has not ended.
	fragmented bool

	partial []byte // of the next header
	reader  bytes.Reader
	scratch [ws.MaxHeaderSize]byte
}

type part uint8

const (
	someHeader part = iota
	wholeHeader
	somePayload
)

// step consumes the start of p, up to the end of a header or of a payload.
func (s *scanner) step(p []byte) (n int, what part, err error) {
	if s.left > 0 {
		n = int(min(s.left, int64(len(p))))
		s.left -= int64(n)
		return n, somePayload, nil
	}
	n = min(len(p), ws.MaxHeaderSize-len(s.partial))
	s.partial = append(s.partial, p[:n]...)
	s.reader.Reset(s.partial)
	header, err := ws.ReadHeaderBuffer(&s.reader, s.scratch[:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, someHeader, nil
	}
	s.header, s.left, s.partial = header, header.Length, s.partial[:0]
	if header.OpCode.IsData() {
		s.fragmented = !header.Fin
	}
	return n - s.reader.Len(), wholeHeader, err
}

func (s *scanner) betweenFrames() bool { return s.left == 0 && len(s.partial) == 0 }
