package fleet_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// An edge is a meter.Edge with its recorder and link, wired as the enforcer wires them.
type edge struct {
	*meter.Edge
	clock    *meter.Clock
	recorder *events.Recorder
	stop     func()
}

func startEdge(t testing.TB, b *bus.Bus) *edge {
	t.Helper()
	e := &edge{clock: meter.NewClock(time.Now)}
	e.Edge = meter.NewEdge(meter.EdgeConfig{ID: rand.Uint64(), Wake: func() { e.recorder.Wake() }})
	e.SetRefuseOnOutage(true) // a busy machine can look like an outage, and these tests count exactly
	link := fleet.Join(b, e.Edge, e.clock, zerolog.Nop())
	var err error
	if e.recorder, err = events.Open(events.Config{Dir: t.TempDir(), Boot: e.ID(), Sink: b, Charges: link.Charges}); err != nil {
		t.Fatal(err)
	}
	e.stop = sync.OnceFunc(func() {
		if err := e.recorder.Close(context.Background()); err != nil {
			t.Error(err)
		}
		link.Close(context.Background())
	})
	t.Cleanup(e.stop)
	select {
	case <-link.Ready():
	case <-time.After(time.Minute):
		t.Fatal("the edge never loaded its budgets")
	}
	return e
}

func (e *edge) ask(claim meter.Claim) meter.Verdict {
	claims := []meter.Claim{claim}
	d := e.Admit(e.clock.Now(), claims)
	if d.Verdict == meter.Pending {
		done := make(chan meter.Decision, 1)
		e.Await(e.clock.Now(), claims, func(d meter.Decision) { done <- d })
		d = <-done
	}
	return d.Verdict
}

// spend gets n requests admitted.
func (e *edge) spend(t testing.TB, claim meter.Claim, n int) {
	t.Helper()
	for range n {
		expect.Eventually(t, "an admission", func() bool { return e.ask(claim) == meter.Admitted })
	}
}

func (e *edge) used(claim meter.Claim) int64 {
	e.Peek(e.clock.Now(), &claim)
	return claim.Used
}

func startReconciler(t testing.TB, b *bus.Bus) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- new(fleet.Reconciler).Run(ctx, b, zerolog.New(zerolog.NewTestWriter(t)).Level(zerolog.WarnLevel))
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// wantUse waits for the reconciler's counter to show n.
func wantUse(t testing.TB, b *bus.Bus, claim meter.Claim, n int64) {
	t.Helper()
	claims := []meter.Claim{claim}
	defer func() {
		if t.Failed() {
			t.Logf("use is %d, want %d", claims[0].Used, n)
		}
	}()
	expect.Eventually(t, "the reconciler's count", func() bool {
		return fleet.Peek(context.Background(), b, meter.TimeOf(time.Now()), claims) == nil && claims[0].Used == n
	})
}

// quota never turns over, so that a test can run across midnight.
func quota(n int64) meter.Claim {
	return meter.Claim{Limit: &meter.Limit{Kind: meter.Lifetime, Max: n, Strict: true}, Counter: 1, Cost: 1}
}
