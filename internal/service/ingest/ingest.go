// Package ingest wires the registry, the reconciler, and the ledger's writer and intake.
package ingest

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/pkg/policy"
)

// Config is the ingest program's flags.
type Config struct {
	daemon.BackendFlags
	daemon.LedgerFlags
	BillingFlags
	API string `name:"api" default:"127.0.0.1:8082" placeholder:"ADDR" help:"Where to serve the API (default: ${default})."`
	// Drain is how long the writer may work on, when stopping, to empty the log. In a fleet another writer does that.
	Drain time.Duration `kong:"-"`
}

// Standalone starts the ingest program.
func Standalone(ctx context.Context, p *daemon.Process, c Config) error {
	if err := c.ServeAPI(p, c.API); err != nil {
		return err
	}
	in, err := Start(ctx, p, c)
	if err != nil {
		return err
	}
	return in.Wait(ctx)
}

// An Ingest is running, though its writer may still be waiting for ClickHouse. Limits do not wait for that.
type Ingest struct {
	Registry *accounts.Registry
	Bus      *bus.Bus

	reconciler fleet.Reconciler
	ledger     *ledger.Ledger // set before writing is closed
	writer     atomic.Pointer[ledger.Writer]
	intake     *ledger.Intake // set before writer
	writing    chan struct{}
}

// Start waits for NATS, sets it up and mounts the part.
func Start(ctx context.Context, p *daemon.Process, c Config) (_ *Ingest, err error) {
	in := &Ingest{writing: make(chan struct{})}
	if in.Bus, err = c.Connect(ctx, p, "ingest"); err != nil {
		return nil, err
	}
	if err := in.Bus.CheckWhole(ctx); err != nil {
		return nil, err
	}
	if err := in.Bus.Setup(ctx); err != nil {
		return nil, err
	}
	if err := in.Bus.BoundStreams(ctx); err != nil {
		return nil, err
	}
	if in.Registry, err = accounts.OpenRegistry(ctx, in.Bus, p.Log); err != nil {
		return nil, err
	}
	p.DeferFunc(in.Registry.Close)
	p.Go("reconciler", func(ctx context.Context) error { return in.reconciler.Run(ctx, in.Bus, p.Log) })
	p.Go("writer", func(ctx context.Context) error { return in.write(ctx, p, c) })
	if c.Drain > 0 {
		p.DeferFunc(func() { in.drain(p, c.Drain) })
	}

	ingestapi.Part{Registry: in.Registry, Bus: in.Bus, Ledger: in.Ledger, Retention: c.Retention()}.Mount(p.API)
	in.mountUpkeep(p)
	if err := in.startBilling(p, c.BillingFlags); err != nil {
		return nil, err
	}
	if err := in.startWatch(p, c.Webhooks); err != nil {
		return nil, err
	}
	p.API.Require("NATS", func(context.Context) bool { return in.Bus.Connected() })
	p.API.Measure(in.measure)
	return in, nil
}

// Wait returns once the ledger is migrated and the writer runs.
func (in *Ingest) Wait(ctx context.Context) error { return daemon.Await(ctx, in.writing) }

// Ledger waits as Wait does, and returns the ledger.
func (in *Ingest) Ledger(ctx context.Context) (*ledger.Ledger, error) {
	if err := in.Wait(ctx); err != nil {
		return nil, err
	}
	return in.ledger, nil
}

func (in *Ingest) write(ctx context.Context, p *daemon.Process, c Config) error {
	l, err := ledger.OpenTrusting(ctx, c.ClickHouse, c.ClickHouseCA, p.Log)
	if err == nil {
		defer l.Close()
		err = l.Migrate(ctx)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	w := ledger.NewWriter(l, in.Bus)
	w.Meters = func() map[string]*policy.Meter { return ledger.MetersOf(in.Registry.Policy()) }
	in.ledger, in.intake = l, ledger.NewIntake(l, in.Bus, in.Registry.Mirror)
	in.writer.Store(w)
	close(in.writing)

	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	beside.Go(func() { in.intake.Run(ctx) })
	beside.Go(func() { in.expire(ctx, p.Log, c.Retention()) })
	return w.Run(ctx)
}

func (in *Ingest) drain(p *daemon.Process, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if w := in.writer.Load(); w != nil && in.Bus.Connected() {
		if err := cmp.Or(in.Bus.AwaitOutside(ctx), w.Drain(ctx)); err != nil {
			p.Log.Warn().Err(err).Msg("the rest of the log goes into the ledger at the next start")
		}
	}
}
