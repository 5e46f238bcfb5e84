// Package enforcer is Weir's net/http middleware: it holds each request to a policy's limits, and meters it.
//
// With NATS, an [Enforcer] is one edge of a fleet. It gets the policy, accounts and keys from the fleet, shares its
// limits with the other edges, and sends an event for each request to the ledger. Without NATS it is an exact limiter
// for one process, whose quotas and lockouts survive a restart.
package enforcer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/clientip"
	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/quotastore"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// closeGrace is how long Close lets requests in flight run on.
const closeGrace = 2 * time.Second

// An Enforcer decides and meters requests. It is safe for concurrent use.
type Enforcer struct {
	decider   *decide.Decider
	identify  func(*http.Request) (Identity, error)
	clock     *meter.Clock
	edge      *meter.Edge
	exchanges sync.Pool
	sockets   sockets
	log       zerolog.Logger

	// In a fleet.
	bus      *bus.Bus
	mirror   *accounts.Mirror
	link     *fleet.Link
	recorder *events.Recorder
	maxSpool int64
	// Alone.
	store *quotastore.Store

	stop      chan struct{}
	running   sync.WaitGroup
	closeOnce sync.Once
	closeErr  error
}

// New starts an enforcer. With NATS it waits for the fleet's accounts and keys until ctx ends, which has no effect
// afterwards. Until the fleet has a policy, requests get 503.
func New(ctx context.Context, cfg Config) (*Enforcer, error) {
	e := &Enforcer{identify: cfg.Identify, clock: meter.NewClock(time.Now), stop: make(chan struct{})}
	if cfg.Logger != nil {
		e.log = *cfg.Logger
	} else {
		e.log = zerolog.New(os.Stderr).Level(zerolog.WarnLevel).With().Timestamp().Logger()
	}
	if err := e.start(ctx, &cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("enforcer: %w", err), e.Close())
	}
	return e, nil
}

func (e *Enforcer) start(ctx context.Context, cfg *Config) (err error) {
	if err := cfg.check(); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return err
	}
	parts := decide.Config{Clock: e.clock, CacheSize: cmp.Or(cfg.CacheSize, defaultCacheSize), Log: e.log}
	if cfg.alone() {
		err = e.standAlone(cfg, &parts)
	} else {
		err = e.join(ctx, cfg)
	}
	if err != nil {
		return err
	}
	parts.Edge, parts.Mirror, parts.Recorder = e.edge, e.mirror, e.recorder
	if e.decider, err = decide.New(parts); err != nil {
		return err
	}
	if cfg.alone() {
		e.running.Go(e.save)
		err = e.decider.SetPolicy(cfg.Policy)
	} else if _, err = e.decider.Rules(); errors.Is(err, decide.ErrNoPolicy) {
		e.log.Warn().Msg("the fleet has no policy yet: requests get 503 until it has")
		err = nil
	}
	e.running.Go(e.tend)
	return err
}

// every calls f at each interval until the enforcer closes.
func (e *Enforcer) every(interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f()
		case <-e.stop:
			return
		}
	}
}

func (e *Enforcer) tend() {
	e.every(time.Second, func() {
		e.clock.Sync()
		e.edge.Sweep(e.clock.Now())
		e.tendSockets()
	})
}

// Trusts reports whether r's peer is one of the policy's trusted proxies.
func (e *Enforcer) Trusts(r *http.Request) bool {
	rules, _ := e.decider.Rules()
	return rules != nil && len(rules.TrustedProxies) > 0 && rules.TrustedProxies.Contains(clientip.Parse(r.RemoteAddr))
}

// Ready returns nil if the enforcer can decide requests, or else the cause. It stays ready while NATS is away, since
// it goes on serving the keys that it knows.
func (e *Enforcer) Ready() error {
	select {
	case <-e.stop:
		return errors.New("the enforcer is closed")
	default:
	}
	if rules, err := e.decider.Rules(); rules == nil {
		return err
	}
	if e.recorder != nil && e.recorder.Full() {
		return errors.New("the spool is full")
	}
	return nil
}

// Close ends upgraded connections, gives requests in flight two seconds, settles and records those that remain, and
// flushes. Later requests get 503. Call it after the HTTP server's Shutdown. An error means that usage may be lost.
func (e *Enforcer) Close() error {
	e.closeOnce.Do(func() {
		close(e.stop)
		e.running.Wait()
		e.endSockets()
		if e.decider != nil {
			e.decider.Close(closeGrace)
		}
		if e.store != nil {
			e.closeErr = errors.Join(e.store.Save(e.edge.Changed()), e.store.Close())
		}
		if e.bus != nil {
			e.closeErr = e.leave()
		}
	})
	return e.closeErr
}
