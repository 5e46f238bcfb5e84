package accounts

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// verifyTimeout bounds the wait for a key that the mirror has not seen.
	verifyTimeout = 250 * time.Millisecond
	// maxVerifying bounds the callers that wait in Verify. They share one request to NATS.
	maxVerifying = 1024
)

// A Mirror is an in-memory copy of the registry that follows it in the background, and keeps answering while NATS is
// away. It is safe for concurrent use.
//
// What was cached from Lookup stays right while Policy returns the same pointer, the account is not
// [Account.Stale], and the key is [Key.Active].
type Mirror struct {
	bus *bus.Bus
	log zerolog.Logger

	state atomic.Pointer[state] // nil until loaded
	ready chan struct{}

	heads     headReader
	verifying atomic.Int32

	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewMirror starts following the registry. It does not block, and NATS and the bucket need not be there yet.
func NewMirror(b *bus.Bus, log zerolog.Logger) *Mirror {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mirror{bus: b, log: log, ready: make(chan struct{}), stop: stop}
	m.heads.init(b)
	m.running.Go(func() { m.heads.run(ctx) })
	m.running.Go(func() { m.follow(ctx) })
	return m
}

// Close stops following. The mirror keeps what it holds.
func (m *Mirror) Close() {
	m.stop()
	m.running.Wait()
}

// Ready is closed once the mirror holds the secret and everything else that was stored when it started.
func (m *Mirror) Ready() <-chan struct{} { return m.ready }

// Secret returns the fleet's 32-byte hashing secret, or nil before Ready. It must not be modified.
func (m *Mirror) Secret() []byte {
	if s := m.state.Load(); s != nil {
		return s.secret
	}
	return nil
}

// Policy returns the policy in force, or nil while there is none. The pointer changes only when the policy does.
// It takes no lock.
func (m *Mirror) Policy() *policy.Policy {
	if s := m.state.Load(); s != nil {
		return s.policy.Load()
	}
	return nil
}

// Account returns an account's latest snapshot, or nil if it is not registered. It takes no lock.
func (m *Mirror) Account(id string) *Account {
	if s := m.state.Load(); s != nil {
		return s.account(id)
	}
	return nil
}

// Key returns the key with an id, whether or not it is active.
func (m *Mirror) Key(id string) (key Key, ok bool) {
	var parsed keyID
	s := m.state.Load()
	if s == nil || !parsed.parse(id) {
		return Key{}, false
	}
	e, account := s.key(parsed)
	if account == nil {
		return Key{}, false
	}
	return e.key(parsed), true
}

// Lookup finds the key with a secret, from memory. It fails with ErrKeyRevoked, which is final, or with ErrKeyUnknown,
// which only Verify can confirm.
func (m *Mirror) Lookup(secret string, now time.Time) (Key, *Account, error) {
	s := m.state.Load()
	if s == nil || len(secret) > MaxSecretLength {
		return Key{}, nil, ErrKeyUnknown
	}
	d := digestOf(s.secret, secret)
	e, account := s.key(d.id)
	if account == nil || !e.proves(d) {
		return Key{}, nil, ErrKeyUnknown
	}
	key := e.key(d.id)
	if !key.Active(now) {
		return Key{}, nil, ErrKeyRevoked
	}
	return key, account, nil
}

// Verify is Lookup, but before it calls a key unknown it makes sure that the mirror is not behind. That takes a round
// trip, and 250 ms at most. It fails with ErrUnavailable when it cannot tell: at once if NATS is known to be away or
// too many callers are waiting.
func (m *Mirror) Verify(ctx context.Context, secret string, now time.Time) (Key, *Account, error) {
	if key, account, err := m.Lookup(secret, now); err != ErrKeyUnknown { //nolint:errorlint // Lookup wraps nothing
		return key, account, err
	}
	if checkSecret(secret) != nil {
		return Key{}, nil, ErrKeyUnknown
	}
	defer m.verifying.Add(-1)
	if m.verifying.Add(1) > maxVerifying || m.state.Load() == nil || m.heads.away() {
		return Key{}, nil, ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	if _, err := m.sync(ctx); err != nil {
		return Key{}, nil, ErrUnavailable
	}
	return m.Lookup(secret, now)
}

// Sync waits, until ctx ends, for the mirror to hold every change that was stored before the call. It fails with
// ErrUnavailable.
func (m *Mirror) Sync(ctx context.Context) error {
	_, err := m.syncPatiently(ctx)
	return err
}

// current returns the state with every change made so far.
func (m *Mirror) current(ctx context.Context) (*state, error) {
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	return m.syncPatiently(ctx)
}

func (m *Mirror) syncPatiently(ctx context.Context) (*state, error) {
	for {
		if s, err := m.sync(ctx); err == nil || !bus.Pause(ctx) {
			return s, err
		}
	}
}

func (m *Mirror) sync(ctx context.Context) (*state, error) {
	var replaced *state
	before := m.state.Load()
	h, current, err := m.readHead(ctx, before)
	if !current {
		replaced = before
	}
	for err == nil {
		moved := m.Ready()
		if s := m.state.Load(); s != nil {
			at := s.position.Load()
			if s != replaced && s.bucket.Equal(h.bucket) && at.revision >= h.revision {
				return s, nil
			}
			moved = at.passed
		}
		select {
		case <-moved:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
}
