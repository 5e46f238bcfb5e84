package gateway

import (
	"crypto/subtle"
	"errors"
	"strings"
)

// A Token is WEIR_CHECK_TOKEN, which may be empty.
type Token string

// Check says why the token could not be sent in a header.
func (t Token) Check() error {
	if strings.ContainsFunc(string(t), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("WEIR_CHECK_TOKEN must be printable ASCII, without spaces or line ends")
	}
	return nil
}

// Matches reports whether the lines of a Weir-Token header are this token.
func (t Token) Matches(lines []string) bool {
	return len(lines) == 1 && subtle.ConstantTimeCompare([]byte(lines[0]), []byte(t)) == 1
}
