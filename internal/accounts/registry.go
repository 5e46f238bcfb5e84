package accounts

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
)

// outageTimeout is how long a read or a change waits out an absent NATS or leader.
const outageTimeout = 10 * time.Second

// A Registry changes and lists the policy, accounts and keys. Any number of them, in any processes, may work at once,
// and each call sees every change that was made before it. It is safe for concurrent use.
//
// Its errors are ErrInvalid, ErrNotFound, ErrConflict or a *policy.Error, after which nothing has changed, or
// ErrUnavailable, after which the change may have been made.
type Registry struct {
	*Mirror
	turn chan struct{} // spares this process's writers from losing to each other
}

// OpenRegistry creates the fleet's hashing secret if there is none, and waits until ctx ends for the registry to load.
// [bus.Bus.Setup] must have run.
func OpenRegistry(ctx context.Context, b *bus.Bus, log zerolog.Logger) (*Registry, error) {
	r := &Registry{NewMirror(b, log), make(chan struct{}, 1)}
	first := &change{At: time.Now().UTC(), Secret: make([]byte, 32)}
	rand.Read(first.Secret)
	for {
		err := r.store(ctx, 1, first)
		if err == nil || errors.Is(err, jetstream.ErrKeyExists) {
			if err = r.Sync(ctx); err == nil {
				return r, nil
			}
		}
		if !bus.Pause(ctx) {
			r.Close()
			return nil, err
		}
	}
}

// commit stores the change that plan fills in, unless it is left empty, and returns a state that holds it. It calls
// plan again whenever another change came first, which may be its own from an attempt whose answer was lost. So plan
// must leave the change empty when it finds its work done.
func (r *Registry) commit(ctx context.Context, plan func(*state, *change) error) (*state, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	for {
		s, err := r.syncPatiently(ctx)
		if err != nil {
			return nil, err
		}
		// If the state moves on while plan reads it, the number is taken and the change is never stored.
		at := s.position.Load()
		c := &change{At: time.Now().UTC()}
		if !c.At.After(at.at) { // Dates follow the order of changes, whatever the writers' clocks say.
			c.At = at.at.Add(time.Nanosecond)
		}
		if err := plan(s, c); err != nil || c.empty() {
			return s, err
		}
		switch err := r.store(ctx, at.changes+1, c); {
		case err == nil:
			return r.current(ctx)
		case errors.Is(err, ErrInvalid):
			return nil, err
		case !errors.Is(err, jetstream.ErrKeyExists) && !bus.Pause(ctx):
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

// store creates the nth change.
func (r *Registry) store(ctx context.Context, n uint64, c *change) error {
	if c.Format = 1; c.LinkEnds != nil {
		c.Format = changeFormat
	}
	value, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if len(value) > maxChangeSize {
		return refuse(ErrInvalid, "the change takes %d bytes when stored, and the limit is %d", len(value), maxChangeSize)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	kv, err := r.bus.Registry(ctx)
	if err == nil {
		_, err = kv.Create(ctx, changeName(n), value)
	}
	return err
}
