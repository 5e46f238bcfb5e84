package payload

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// maxExponent is past the range of a float64, and bounds what writing a number in full can cost.
const maxExponent = 400

// AppendField appends the value of a field of body to dst. Dots in path step into nested objects. An empty body, a
// missing field and null append nothing.
//
// Spellings of one value append the same bytes: strings are unescaped and lose their surrounding space, and a number,
// quoted or not, is written in plain notation.
func AppendField(dst, body []byte, path string) ([]byte, error) {
	if len(body) == 0 {
		return dst, nil
	}
	r, err := open(body)
	if err != nil {
		return dst, err
	}
	defer r.release()
	out, err := r.field(dst, path, 0)
	if err == nil {
		err = r.end()
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// field consumes the value at path[:at], and appends what the rest of the path finds in it.
func (r *reader) field(dst []byte, path string, at int) ([]byte, error) {
	kind := r.dec.PeekKind()
	switch {
	case kind == 'n':
		return dst, r.token()
	case at <= len(path) && kind == '{':
		name, _, _ := strings.Cut(path[at:], ".")
		err := r.member(name, func() (err error) {
			dst, err = r.field(dst, path, at+len(name)+1)
			return err
		})
		return dst, err
	case at <= len(path):
		return dst, r.unexpected("%q must be inside a JSON object", path)
	case kind == '{' || kind == '[':
		return dst, r.unexpected("%q must be a string, a number or a boolean", path)
	}
	text, err := r.value(path)
	if err != nil {
		return dst, err
	}
	text = bytes.TrimSpace(text)
	if isPlain(text) || !numeral.Match(text) {
		return append(dst, text...), nil
	}
	n, err := decimal.NewFromString(string(text))
	if err == nil && n.Exponent() <= maxExponent && n.Exponent() >= -maxExponent {
		return appendNumber(dst, n), nil
	}
	if kind == '"' && bytes.ContainsAny(text, "eE") {
		return append(dst, text...), nil // an id that only looks like a number, such as 12e45678
	}
	return dst, fmt.Errorf("%q is a number with an exponent or decimal places past %d", path, maxExponent)
}

// numeral is wider than JSON's grammar, since upstreams also read "007" and "+7" as 7.
var numeral = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// isPlain spares the commonest values, whole numbers and words, the slow path.
func isPlain(text []byte) bool {
	if len(text) == 0 || text[0] > '9' {
		return true
	}
	return text[0] != '0' && len(bytes.TrimLeft(text, "0123456789")) == 0
}

// appendNumber keeps every digit of a whole number, which may be an id. It rounds a fraction as most upstreams do, or
// 1001.00000000000000001 would be 1001 to them and a fresh subject to Weir.
func appendNumber(dst []byte, n decimal.Decimal) []byte {
	if n.IsInteger() {
		return append(dst, n.String()...)
	}
	f := n.InexactFloat64()
	if f == 0 {
		return append(dst, '0') // never -0
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
