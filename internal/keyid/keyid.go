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
	digits := text[len(Prefix):]
	id = Parsed{four(digits)<<20 | four(digits[4:]), four(digits[8:])<<20 | four(digits[12:])}
	return id, id.high|id.low >= 0
}

// Append adds the id's bytes to dst.
func (id Parsed) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(dst, uint64(id.high<<24|id.low>>16)), uint16(id.low))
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
