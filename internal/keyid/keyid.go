// Package keyid turns the ten bytes that name a registered key into text, and back.
package keyid

import (
	"encoding/base32"
	"encoding/binary"
	"strings"
)

const (
	// Prefix starts the text of every id.
	Prefix = "key_"
	// Size is the length of an id, and TextSize that of its text.
	Size     = 10
	TextSize = len(Prefix) + 16

	alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
)

var encoding = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)

// AppendText adds an id's text to dst.
func AppendText(dst, id []byte) []byte { return encoding.AppendEncode(append(dst, Prefix...), id) }

// Parsed is an id in two halves of 40 bits.
type Parsed struct{ high, low int64 }

// Parse takes exactly what AppendText gives. It runs for every event, and so does without encoding/base32, which takes
// several times as long.
func Parse(text string) (id Parsed, ok bool) {
	if len(text) != TextSize || text[:len(Prefix)] != Prefix {
		return id, false
	}
	for i := len(Prefix); i < len(Prefix)+8; i += 2 {
		id.high = id.high<<10 | two(text[i], text[i+1])
		id.low = id.low<<10 | two(text[i+8], text[i+9])
	}
	return id, id.high|id.low >= 0
}

// Put writes the id's bytes at the start of dst.
func (id Parsed) Put(dst []byte) {
	binary.BigEndian.PutUint16(dst[8:Size], uint16(id.low))
	binary.BigEndian.PutUint64(dst, uint64(id.high<<24|id.low>>16))
}

// two returns the 10 bits of two digits, or a negative number.
func two(a, b byte) int64 { return int64(values[a])<<5 | int64(values[b]) }

// values is -1 for a byte that is no digit.
var values = func() (v [256]int8) {
	for b := range v {
		v[b] = int8(strings.IndexByte(alphabet, byte(b)))
	}
	return v
}()
