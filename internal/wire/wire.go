// Package wire holds the primitives of Weir's binary formats. Numbers are written with encoding/binary: AppendUvarint,
// AppendVarint and LittleEndian.AppendUint64. This package adds length-prefixed values and a Reader for all of them.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed reports bytes that end early or hold a number out of range.
var ErrMalformed = errors.New("truncated or malformed data")

// AppendBytes appends the length of b, then b.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// AppendString appends the length of s, then s.
func AppendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// A Reader consumes a byte slice. Its first error sticks and every later read gives zero, so a decoder reads a whole
// record and checks Err once. No input makes it panic.
type Reader struct {
	buf []byte
	off int
	err error
}

// NewReader reads from b, without copying it.
func NewReader(b []byte) *Reader { return &Reader{buf: b} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Len returns the number of unread bytes. It is 0 after an error.
func (r *Reader) Len() int { return len(r.buf) - r.off }

// Offset returns the number of bytes read.
func (r *Reader) Offset() int { return r.off }

// Fail stops the reader with err, unless it has already failed.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.off = len(r.buf)
}

// Done returns the first error, or one for bytes left unread.
func (r *Reader) Done() error {
	if n := r.Len(); n > 0 {
		r.Fail(fmt.Errorf("%w: %d bytes left over", ErrMalformed, n))
	}
	return r.err
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if r.off >= len(r.buf) {
		r.Fail(ErrMalformed)
		return 0
	}
	r.off++
	return r.buf[r.off-1]
}

// Uvarint reads what AppendUvarint wrote.
func (r *Reader) Uvarint() uint64 {
	if r.off < len(r.buf) && r.buf[r.off] < 0x80 {
		r.off++
		return uint64(r.buf[r.off-1])
	}
	v, n := binary.Uvarint(r.buf[r.off:])
	if n <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.off += n
	return v
}

// Varint reads what AppendVarint wrote.
func (r *Reader) Varint() int64 {
	u := r.Uvarint()
	return int64(u>>1) ^ -int64(u&1)
}

// Uint64 reads what AppendUint64 wrote.
func (r *Reader) Uint64() uint64 {
	if r.Len() < 8 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.off += 8
	return binary.LittleEndian.Uint64(r.buf[r.off-8:])
}

// Count reads a uvarint that counts items of at least itemSize bytes each, and fails if they cannot all follow. The
// result is therefore safe to allocate or loop by.
func (r *Reader) Count(itemSize int) int {
	n := r.Uvarint()
	if n > uint64(r.Len()/max(itemSize, 1)) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote. The result shares the reader's memory.
func (r *Reader) Bytes() []byte { return r.Take(r.Uvarint()) }

// Take reads n bytes. The result shares the reader's memory.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(r.Len()) {
		r.Fail(ErrMalformed)
		n = 0
	}
	from := r.off
	r.off += int(n)
	return r.buf[from:r.off:r.off]
}

// Text reads what AppendString wrote, as a copy.
func (r *Reader) Text() string { return string(r.Bytes()) }
