package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A pass is a JSON Web Token that names a subject until a time.
type pass struct {
	jwt.RegisteredClaims
	// Round is a link's [accounts.Mirror.LinksEnded] when it was made.
	Round int64 `json:"round,omitempty"`
}

func newPass(subject string, expires time.Time, round int64) pass {
	return pass{jwt.RegisteredClaims{Subject: subject, ExpiresAt: jwt.NewNumericDate(expires)}, round}
}

// A signer makes and reads passes. It is their key.
type signer []byte

// signer derives a key that every process of the fleet agrees on, and that changes with the token. The fleet's secret
// keeps a pass from testing guesses at the token, and the token keeps an edge, which has that secret, from signing.
// The purpose holds the format's version.
func (g *Guard) signer(purpose, token string) signer {
	mac := hmac.New(sha256.New, g.mirror.Load().Secret())
	mac.Write([]byte(purpose + "\x00" + token))
	return mac.Sum(nil)
}

func (s signer) sign(p pass) string {
	text, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, p).SignedString([]byte(s)) // it fails only for a key that is not bytes
	return text
}

func (s signer) read(text string) (p pass, err error) {
	_, err = jwt.ParseWithClaims(text, &p, func(*jwt.Token) (any, error) { return []byte(s), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	return p, err
}
