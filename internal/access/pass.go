package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A signer makes and reads passes: JSON Web Tokens that name a subject until a time. It is their key.
type signer []byte

// signer derives a key that every process of the fleet agrees on, and that changes with the token. The fleet's secret
// keeps a pass from testing guesses at the token, and the token keeps an edge, which has that secret, from signing.
// The purpose holds the format's version.
func (c *customers) signer(purpose, token string) signer {
	mac := hmac.New(sha256.New, c.mirror.Secret())
	mac.Write([]byte(purpose + "\x00" + token))
	return mac.Sum(nil)
}

func (s signer) sign(subject string, expires time.Time) string {
	claims := jwt.RegisteredClaims{Subject: subject, ExpiresAt: jwt.NewNumericDate(expires)}
	pass, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s)) // it fails only for a key that is not bytes
	return pass
}

func (s signer) read(pass string) (subject string, expires time.Time, err error) {
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(pass, &claims, func(*jwt.Token) (any, error) { return []byte(s), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	if err != nil {
		return "", time.Time{}, err
	}
	return claims.Subject, claims.ExpiresAt.UTC(), nil
}
