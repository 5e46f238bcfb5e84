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
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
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
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// budgetWait is how long New waits for the fleet's budgets. The edge can start without them, as in an outage.
	budgetWait = 3 * time.Second
	// closeGrace is how long Close lets requests in flight run on, and flushWait how long it then gives NATS.
	closeGrace = 2 * time.Second
	flushWait  = 10 * time.Second
	// saveEvery is how much of the use of quotas a killed process with no NATS can forget.
	saveEvery = 100 * time.Millisecond
)

// An Enforcer decides and meters requests. It is safe for concurrent use.
type Enforcer struct {
	decider  *decide.Decider
	identify func(*http.Request) (Identity, error)
	clock    *meter.Clock
	edge     *meter.Edge
	sockets  sockets
	log      zerolog.Logger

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

func (e *Enforcer) standAlone(cfg *Config, parts *decide.Config) (err error) {
	var records []meter.Record
	if e.store, records, err = quotastore.Open(filepath.Join(cfg.DataDir, "quotas.db"), e.clock.Now()); err != nil {
		return err
	}
	e.edge = meter.NewEdge(meter.EdgeConfig{Alone: true})
	e.edge.Restore(e.clock.Now(), records)
	parts.Secret, parts.Keys = e.store.Secret, make(map[string]decide.Identity, len(cfg.Keys))
	for secret, id := range cfg.Keys {
		parts.Keys[secret] = decide.Identity(id)
	}
	return nil
}

func (e *Enforcer) join(ctx context.Context, cfg *Config) (err error) {
	e.bus, err = bus.Connect(ctx, bus.Options{
		URL: cfg.NATS, Token: cfg.NATSToken, InProcess: cfg.NATSServer, Name: "weir-enforcer", Log: e.log,
		Credentials: bus.Credentials{CA: cfg.NATSCAFile, Cert: cfg.NATSCertFile, Key: cfg.NATSKeyFile, Creds: cfg.NATSCredsFile},
	})
	if err != nil {
		return err
	}
	e.mirror = accounts.NewMirror(e.bus, e.log)
	select {
	case <-e.mirror.Ready():
	case <-ctx.Done():
		return fmt.Errorf("wait for the fleet's accounts and keys, which ingest sets up: %w", ctx.Err())
	}

	// The edge, the link and the recorder each need the one before, and the edge wakes the recorder.
	var recorder atomic.Pointer[events.Recorder]
	boot := rand.Uint64() | 1
	e.edge = meter.NewEdge(meter.EdgeConfig{ID: boot, Wake: func() {
		if r := recorder.Load(); r != nil {
			r.Wake()
		}
	}})
	e.link = fleet.Join(e.bus, e.edge, e.clock, e.log)
	e.maxSpool = cmp.Or(cfg.MaxSpoolBytes, defaultSpoolBytes)
	e.recorder, err = events.Open(events.Config{
		Dir: filepath.Join(cfg.DataDir, "spool"), Boot: boot, Sink: e.bus, Charges: e.link.Charges,
		MaxSpoolBytes: e.maxSpool, Log: e.log,
	})
	if err != nil {
		return err
	}
	recorder.Store(e.recorder)
	select {
	case <-e.link.Ready():
	case <-ctx.Done():
	case <-time.After(budgetWait):
		e.log.Warn().Msg("no reconciler has answered: strict limits give 503 until one does")
	}
	return nil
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

func (e *Enforcer) save() {
	const savesPerPrune = 100
	log, saves := e.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}), 0
	e.every(saveEvery, func() {
		err := e.store.Save(e.edge.Changed())
		if saves++; err == nil && saves%savesPerPrune == 0 {
			err = e.store.Prune(e.clock.Now())
		}
		if err != nil {
			log.Error().Err(err).Msg("cannot save quotas: a restart now would forget their latest use")
		}
	})
}

// SetPolicy replaces the policy of an enforcer that has no NATS. Limits that keep their names keep their use.
// After an error the old policy stays.
func (e *Enforcer) SetPolicy(p *policy.Policy) error {
	switch {
	case e.mirror != nil:
		return errors.New("with NATS the policy is the fleet's: change it there")
	case p == nil:
		return errors.New("the policy is nil")
	}
	return e.decider.SetPolicy(p)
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

func (e *Enforcer) leave() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	if e.recorder != nil {
		e.edge.Flush()
		err = e.recorder.Close(ctx)
	}
	if e.link != nil {
		e.link.Close(ctx)
	}
	e.mirror.Close()
	e.bus.Close()
	return err
}
