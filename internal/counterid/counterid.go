// Package counterid names counters and hides personal values, with SipHash under the fleet's secret.
//
// A counter's id is made from the hashes of its subject's values, which are what events hold. Changing anything here
// gives every subject a fresh quota.
package counterid

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"github.com/dchest/siphash"

	"github.com/weirmeter/weir/internal/clientip"
	"github.com/weirmeter/weir/internal/wire"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A sipKey serves one purpose, so that hashes made for different purposes are unrelated.
type sipKey struct{ k0, k1 uint64 }

func derive(secret []byte, purpose ...string) sipKey {
	mac := hmac.New(sha256.New, secret)
	for _, part := range purpose {
		mac.Write(wire.AppendString(nil, part))
	}
	sum := mac.Sum(nil)
	return sipKey{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
}

func (k sipKey) hash(b []byte) uint64 { return siphash.Hash(k.k0, k.k1, b) }

// A Hasher hashes the values that limits count by. A missing value hashes to 0.
type Hasher struct {
	secret         []byte
	text, key, net sipKey
}

// NewHasher returns the Hasher for a secret.
func NewHasher(secret []byte) Hasher {
	return Hasher{secret, derive(secret, "text"), derive(secret, "key"), derive(secret, "ip")}
}

// Text hashes an account's id, a person, or a value from a request.
func (h *Hasher) Text(s string) uint64 { return h.Bytes(unsafe.Slice(unsafe.StringData(s), len(s))) }

// Bytes is Text for bytes.
func (h *Hasher) Bytes(b []byte) uint64 {
	if len(b) == 0 {
		return 0
	}
	return h.text.hash(b)
}

// Key hashes a key's subject within its account. So an account's callers with no key share a counter with each other,
// and never with another account's.
func (h *Hasher) Key(account, subject string) uint64 {
	var buf [128]byte
	return h.key.hash(append(wire.AppendString(buf[:0], account), subject...))
}

// IP hashes an IPv4 address or an IPv6 /64.
func (h *Hasher) IP(addr netip.Addr) uint64 {
	if !addr.IsValid() {
		return 0
	}
	subject := clientip.Subject(addr)
	return h.net.hash(subject[:])
}

// A Namer names the counters of one limit.
type Namer struct{ key sipKey }

// Limit returns l's Namer. It depends on neither the plan nor the number, so use survives a change of either.
func (h *Hasher) Limit(l *policy.Limit) Namer {
	family := "window"
	switch l.Rule.Kind {
	case meter.Bucket:
		family = "bucket"
	case meter.Concurrent:
		family = "concurrent"
	}
	purpose := []string{"counter", l.Name, l.Unit.String(), l.Meter, family}
	if l.Unit == policy.Metered {
		purpose = append(purpose, strconv.Itoa(int(l.Decimals()))) // use in other units would be misread
	}
	for _, by := range l.By {
		purpose = append(purpose, by.String())
	}
	return Namer{derive(h.secret, purpose...)}
}

// Counter takes the hash of each value in the limit's By, in order. That of global is 0.
func (n Namer) Counter(values []uint64) meter.CounterID {
	var buf [32]byte
	b := buf[:0]
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return meter.CounterID(n.key.hash(b))
}
