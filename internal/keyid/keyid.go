// Package keyid turns the ten bytes that name a registered key into text, and back.
package keyid

import (
	"encoding/base32"
	"encoding/binary"
	"strings"
)

const (
	// Prefix starts the text of every ID.
	Prefix = "key_"
	// TextSize is the length of that text.
	TextSize = len(Prefix) + 16

	alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
)

// An ID names a key.
type ID [10]byte

var encoding = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)

// Append adds the ID's text to dst.
func (id *ID) Append(dst []byte) []byte { return encoding.AppendEncode(append(dst, Prefix...), id[:]) }

// Parse sets id, if text is exactly what Append would give for one. It runs for every event, and so does without
// encoding/base32, which takes several times as long.
func (id *ID) Parse(text string) (ok bool) {
	if len(text) != TextSize || text[:len(Prefix)] != Prefix {
		return false
	}
	digits := text[len(Prefix):]
	high, low := four(digits)<<20|four(digits[4:]), four(digits[8:])<<20|four(digits[12:])
	if high|low < 0 {
		return false
	}
	binary.BigEndian.PutUint64(id[:], uint64(high<<24|low>>16))
	binary.BigEndian.PutUint16(id[8:], uint16(low))
	return true
}

// four returns the 20 bits of the first four digits, or a negative number.
func four(s string) int64 {
	return int64(values[s[0]])<<15 | int64(values[s[1]])<<10 | int64(values[s[2]])<<5 | int64(values[s[3]])
}

// values is -1 for a byte that is no digit.
var values = func() (v [256]int8) {
	for b := range v {
		v[b] = int8(strings.IndexByte(alphabet, byte(b)))
	}
	return v
}()
