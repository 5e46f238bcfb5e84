package gateway

import (
	"crypto/subtle"
)

// A Token is WEIR_CHECK_TOKEN, which may be empty.
type Token string

// Matches reports whether the lines of a Weir-Token header are this token.
func (t Token) Matches(lines []string) bool {
	return len(lines) == 1 && subtle.ConstantTimeCompare([]byte(lines[0]), []byte(t)) == 1
}
