// Package fleet runs the edge's and the reconciler's state machines from pkg/meter on real time, over the bus.
package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

// leaveTimeout bounds how long a stopping edge tries to return its leases.
const leaveTimeout = 3 * time.Second

// A Link keeps one edge in touch with the reconciler.
type Link struct {
	bus   *bus.Bus
	edge  *meter.Edge
	clock *meter.Clock
	log   zerolog.Logger

	charges bus.Codec // used by Charges alone
	updates bus.Codec // used by the subscription alone

	poke  chan struct{}
	ready chan struct{}
	stop  context.CancelFunc
	done  chan struct{}
}

// Join starts reporting for the edge. It does not wait for NATS or the reconciler.
func Join(b *bus.Bus, edge *meter.Edge, clock *meter.Clock, log zerolog.Logger) *Link {
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{
		bus: b, edge: edge, clock: clock, log: log,
		poke: make(chan struct{}, 1), ready: make(chan struct{}), stop: stop, done: make(chan struct{}),
	}
	edge.Notify(l.notify)
	go l.run(ctx)
	return l
}

// Ready is closed once the edge has loaded the fleet's budgets.
func (l *Link) Ready() <-chan struct{} { return l.ready }

// Charges appends the charges that the batch numbered seq must carry, if there are any. It has one caller at a time.
func (l *Link) Charges(seq uint64, dst []byte) []byte {
	l.edge.Drain(seq, func(charges []meter.Charge) { dst = l.charges.AppendCharges(dst, charges) })
	return dst
}

// Close returns the edge's leases and stops. With the reconciler away it stops at once, and they count as spent.
func (l *Link) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, l.stop)()
	if l.edge.Leave(); l.edge.Away() {
		l.stop()
	}
	l.notify()
	<-l.done
	l.stop()
	l.edge.Lost(l.clock.Now()) // nothing may wait on a link that has stopped
}

func (l *Link) notify() {
	select {
	case l.poke <- struct{}{}:
	default:
	}
}

func (l *Link) onUpdate(data []byte, err error) {
	var u *meter.Update
	if err == nil {
		u, err = l.updates.ReadUpdate(data)
	}
	switch {
	case err == nil:
		l.edge.Apply(l.clock.Now(), u)
	case errors.Is(err, bus.ErrNoReconciler):
		l.edge.Lost(l.clock.Now())
	default:
		l.log.Error().Err(err).Msg("cannot read an update from the reconciler")
	}
	l.notify()
}

func (l *Link) run(ctx context.Context) {
	defer close(l.done)
	unsubscribe, err := l.bus.OnUpdate(l.edge.ID(), l.onUpdate)
	if err != nil {
		l.log.Error().Err(err).Msg("cannot hear from the reconciler")
		return
	}
	defer unsubscribe()
	ticker := time.NewTicker(meter.PollEvery)
	defer ticker.Stop()
	var (
		codec     bus.Codec
		buf       []byte
		away      = true
		markReady = sync.OnceFunc(func() { close(l.ready) })
	)
	for {
		if !l.bus.Connected() {
			l.edge.Lost(l.clock.Now())
		}
		if r := l.edge.Poll(l.clock.Now()); r != nil {
			buf = codec.AppendReport(buf[:0], r)
			if err := l.bus.SendReport(r.Edge, buf); err != nil {
				l.edge.Lost(l.clock.Now())
			} else if r.Gone {
				_ = l.bus.Sync() // if the goodbye is lost, the reconciler drops the edge for its silence
				return
			}
		}
		if was := away; l.edge.Away() != was {
			if away = !was; away {
				l.log.Warn().Msg("the reconciler is away; deciding from the last budgets")
			} else {
				l.log.Info().Msg("in touch with the reconciler")
				markReady()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-l.poke:
		case <-ticker.C:
		}
	}
}
