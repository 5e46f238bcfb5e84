package fleet_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/meter"
)

// flood sends requests to every edge until the whole quota is admitted, and then some more. It calls halfway once.
func flood(t *testing.T, edges []*edge, claim meter.Claim, halfway func()) {
	var admitted, refused atomic.Int64
	var wg sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer wg.Wait()
	defer stop()
	for i := range 4 * len(edges) {
		wg.Go(func() {
			for ctx.Err() == nil {
				switch edges[i%len(edges)].ask(claim) {
				case meter.Admitted:
					admitted.Add(1)
				case meter.Refused:
					refused.Add(1)
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	expect.Eventually(t, "half the quota", func() bool { return admitted.Load() >= claim.Limit.Max/2 })
	halfway()
	expect.Eventually(t, "the whole quota", func() bool { return admitted.Load() >= claim.Limit.Max })
	refused.Store(0)
	expect.Eventually(t, "refusals", func() bool { return refused.Load() > 200 })
	if got := admitted.Load(); got != claim.Limit.Max {
		t.Errorf("admitted %d of a quota of %d", got, claim.Limit.Max)
	}
}

func TestAQuotaHoldsWhenAStandbyTakesOver(t *testing.T) {
	server := natstest.Start(t)
	active := server.Connect()
	startReconciler(t, active)
	edges := []*edge{startEdge(t, server.Connect()), startEdge(t, server.Connect()), startEdge(t, server.Connect())}
	startReconciler(t, server.Connect())
	flood(t, edges, quota(3000), active.Close) // cut off, with no last snapshot
	wantUse(t, server.Bus, quota(3000), 3000)
}

func TestAQuotaHoldsThroughARestartOfNATS(t *testing.T) {
	server := natstest.Start(t)
	startReconciler(t, server.Connect())
	edges := []*edge{startEdge(t, server.Connect()), startEdge(t, server.Connect())}
	flood(t, edges, quota(2000), func() {
		server.Stop()
		expect.Eventually(t, "the outage", func() bool { return edges[0].Away() && edges[1].Away() })
		server.Restart()
	})
	wantUse(t, server.Bus, quota(2000), 2000)
}

func TestAQuotaHoldsWhenGrantsAreMadeDuringASnapshot(t *testing.T) {
	server := natstest.Start(t)
	stop := startReconciler(t, server.Connect())
	edges := []*edge{startEdge(t, server.Connect()), startEdge(t, server.Connect())}
	other := meter.Claim{Limit: &meter.Limit{Max: 9, Per: time.Hour}, Cost: 1}
	for range 30_000 { // many parts, with grants between them
		other.Counter += 2
		edges[0].ask(other)
	}
	wantUse(t, server.Bus, other, 1)
	flood(t, edges, quota(600), func() {
		stop()
		startReconciler(t, server.Connect())
	})
	wantUse(t, server.Bus, quota(600), 600)
}

func TestARestartLosesNoUseAndStrandsNoLease(t *testing.T) {
	server, claim := natstest.Start(t), quota(5000)
	stop := startReconciler(t, server.Bus)
	first := startEdge(t, server.Connect())
	first.spend(t, claim, 10)
	wantUse(t, server.Bus, claim, 10)
	first.stop()
	stop()

	startReconciler(t, server.Bus)
	second := startEdge(t, server.Connect())
	if got := second.used(claim); got != 10 {
		t.Errorf("a new edge starts with %d used", got)
	}
	claim.Cost = 4990
	second.spend(t, claim, 1)
}

func TestANewEdgeLoadsEveryCounter(t *testing.T) {
	server := natstest.Start(t)
	stop := startReconciler(t, server.Bus)
	const counters = 30_000 // several parts of a snapshot, and several updates
	first, claim := startEdge(t, server.Connect()), meter.Claim{Limit: &meter.Limit{Max: 9, Per: time.Hour}, Cost: 2}
	for claim.Counter = range meter.CounterID(counters) {
		first.ask(claim)
	}
	first.stop()
	stop()
	startReconciler(t, server.Bus)
	second := startEdge(t, server.Connect())
	for claim.Counter = range meter.CounterID(counters) {
		if got := second.used(claim); got != 2 {
			t.Fatalf("counter %d has %d used", claim.Counter, got)
		}
	}
}

func TestTheJournalFencesAnEarlierWriter(t *testing.T) {
	b := natstest.Start(t).Bus
	open := func() *bus.Journal {
		j, _, err := b.OpenJournal(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return j
	}
	early := open()
	if err := errors.Join(early.Append(t.Context(), []byte("a")), open().Append(t.Context(), []byte("b"))); err != nil {
		t.Fatal(err)
	}
	if err := early.Append(t.Context(), []byte("c")); !errors.Is(err, bus.ErrFenced) {
		t.Errorf("the earlier writer got %v", err)
	}
	// Two standbys that claim in the same millisecond write the same bytes.
	winner, loser := open(), open()
	if err := winner.Append(t.Context(), []byte("d")); err != nil {
		t.Fatal(err)
	}
	if err := loser.Append(t.Context(), []byte("d")); !errors.Is(err, bus.ErrFenced) {
		t.Errorf("the second of two equal claims got %v", err)
	}
}

func storeEntries(t *testing.T, b *bus.Bus, entries ...[]byte) {
	t.Helper()
	j, _, err := b.OpenJournal(t.Context())
	for _, entry := range entries {
		if err == nil {
			err = j.Append(t.Context(), entry)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The fixture is a whole snapshot in one entry: a lifetime quota of 100 with 40 used, and 5 leased to an edge that died.
func TestAVersion1JournalOpens(t *testing.T) {
	entry, err := os.ReadFile("testdata/journal-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	server, claim := natstest.Start(t), quota(100)
	storeEntries(t, server.Bus, entry)
	startReconciler(t, server.Bus)
	wantUse(t, server.Bus, claim, 40)
	e := startEdge(t, server.Connect())
	e.spend(t, claim, 55)
	expect.Eventually(t, "a refusal", func() bool {
		verdict := e.ask(claim)
		if verdict == meter.Admitted {
			t.Fatal("the dead edge's lease was granted again")
		}
		return verdict == meter.Refused
	})
}

func TestANewerJournalIsRefused(t *testing.T) {
	b := natstest.Start(t).Bus
	storeEntries(t, b, []byte{2, 0, 0})
	if err := new(fleet.Reconciler).Run(t.Context(), b, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}
