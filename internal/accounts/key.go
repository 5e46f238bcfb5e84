package accounts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/keyid"
)

// MaxSecretLength bounds a key's secret, in bytes.
const MaxSecretLength = 1024

// A Key is what is known of an API key. Its secret is not stored.
type Key struct {
	// ID names this secret, in events and to the upstream.
	ID string
	// Subject is what per-key limits count by: the ID of the first key in a line of rotations.
	Subject string
	Account string
	Created time.Time
	// Expires is the end of a rotated key's grace period, or zero. A cache must check it on each use.
	Expires time.Time
	// Revoked is when the key was revoked, or zero.
	Revoked time.Time
}

// Active reports whether the key is accepted at now. A revocation holds whatever the clock says.
func (k Key) Active(now time.Time) bool {
	return k.Revoked.IsZero() && (k.Expires.IsZero() || now.Before(k.Expires))
}

// A digest is the keyed hash of a secret. Its first half is the key's id, so one table serves look-ups by either.
type digest struct {
	id    keyID
	proof [10]byte
}

type keyID keyid.ID

func digestOf(fleetSecret []byte, secret string) digest {
	mac := hmac.New(sha256.New, fleetSecret)
	mac.Write([]byte("api-key\x00" + secret))
	sum := mac.Sum(nil)
	return digest{keyID(sum[:10]), [10]byte(sum[10:20])}
}

func (id keyID) String() string {
	return string(keyid.AppendText(make([]byte, 0, keyid.TextSize), id[:]))
}

func (id keyID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

func (id *keyID) parse(text string) bool {
	parsed, ok := keyid.Parse(text)
	if ok {
		*id = keyID(parsed)
	}
	return ok
}

// UnmarshalText does not quote text in its error: people paste a secret where its id belongs.
func (id *keyID) UnmarshalText(text []byte) error {
	if !id.parse(string(text)) {
		return refuse(ErrNotFound, "that is not a key's id, which is %s and 16 letters or digits", keyid.Prefix)
	}
	return nil
}

func newSecret() string { return "weir_" + strings.ToLower(rand.Text()) }

func checkSecret(secret string) error {
	switch {
	case secret == "":
		return refuse(ErrInvalid, "the secret is empty")
	case len(secret) > MaxSecretLength:
		return refuse(ErrInvalid, "the secret is longer than %d bytes", MaxSecretLength)
	case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		return refuse(ErrInvalid, "the secret holds a space or a character that is not printable ASCII")
	}
	return nil
}
