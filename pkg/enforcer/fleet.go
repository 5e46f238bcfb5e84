package enforcer

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	// budgetWait is how long New waits for the fleet's budgets. The edge can start without them, as in an outage.
	budgetWait = 3 * time.Second
	// flushWait is how long Close gives NATS.
	flushWait = 10 * time.Second
)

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
