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

// An ID is a key's id as bytes.
type ID [Size]byte

// Parse takes exactly what AppendText gives. It can run for every event, and so does without encoding/base32, which takes
// several times as long.
func Parse(text string) (id ID, ok bool) {
	if len(text) != TextSize || text[:len(Prefix)] != Prefix {
		return id, false
	}
	var high, low int64 // 40 bits each
	for i := len(Prefix); i < len(Prefix)+8; i += 2 {
		high = high<<10 | two(text[i], text[i+1])
		low = low<<10 | two(text[i+8], text[i+9])
	}
	if high|low < 0 {
		return id, false
	}
	binary.BigEndian.PutUint64(id[:], uint64(high<<24|low>>16))
	binary.BigEndian.PutUint16(id[8:], uint16(low))
	return id, true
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
