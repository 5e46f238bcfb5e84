package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"strings"
)

// safeLength is the length from which a random token is past guessing, however many guesses are let through.
const safeLength = 20

// Tokens are the secrets that a program was given. An empty one admits nobody.
type Tokens struct {
	// Admin and Read are the operators'.
	Admin, Read string
	// Check and NATS open other doors than the guard's.
	Check, NATS string
}

// Validate says why the tokens cannot guard an API at address.
func (t Tokens) Validate(address string) error {
	holder := map[string]string{t.NATS: "WEIR_NATS_TOKEN"}
	if t.NATS == t.Admin { // Either can change everything, so neither gives more than the other.
		clear(holder)
	}
	for _, token := range []struct{ name, value string }{{"WEIR_ADMIN_TOKEN", t.Admin}, {"WEIR_READ_TOKEN", t.Read}, {"WEIR_CHECK_TOKEN", t.Check}} {
		switch {
		case token.value == "":
			continue
		case strings.ContainsFunc(token.value, func(r rune) bool { return r <= ' ' || r > '~' }):
			return fmt.Errorf("%s cannot be sent in a header: it must be printable ASCII, without spaces or line ends", token.name)
		case holder[token.value] != "":
			return fmt.Errorf("%s is the same as %s: give each its own value", token.name, holder[token.value])
		}
		if err := CheckLength(token.name, token.value, address); err != nil {
			return err
		}
		holder[token.value] = token.name
	}
	return nil
}

// CheckLength refuses a short token for an address that other machines can reach.
func CheckLength(name, token, address string) error {
	if token == "" || len(token) >= safeLength || !Exposed(address) {
		return nil
	}
	return fmt.Errorf("%s is too short to guard %s, which is not loopback: give it %d characters or more, as from `openssl rand -hex 24`", name, address, safeLength)
}

// Exposed reports whether other machines could reach a listener at address. It is false if none could be opened there.
func Exposed(address string) bool {
	at, err := net.ResolveTCPAddr("tcp", address)
	return err == nil && address != "" && !at.IP.IsLoopback()
}

// role tries the read token first, so that giving both one value cannot let a reader write.
func (t Tokens) role(token string) (role Class, ok bool) {
	if matches(token, t.Read) {
		return Read, true
	}
	return Admin, matches(token, t.Admin)
}

// matches compares digests, which takes as long whatever the lengths.
func matches(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && token != ""
}
