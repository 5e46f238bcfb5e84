package e2e

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/expect"
)

var (
	seed        = flag.Uint64("seed", 1, "what picks the faults and the events")
	faultCount  = flag.Int("faults", 0, "the least number of faults in TestFaults (default: one of each kind)")
	eventCount  = flag.Int("events", 100_000, "the least number of events in TestFaults")
	deduplicate = flag.Bool("deduplicate", true, "false takes deduplication out of the fleet's database in TestFaults, which must then fail")
)

// The log's timers are shortened, so that a fault's consequences come while the next faults strike.
const (
	duplicateWindow = 500 * time.Millisecond
	ackWait         = 2 * time.Second
)

// A fault breaks something while events flow, and mends it.
type fault struct {
	name   string
	strike func()
}

// A trial puts a site through faults. Its seed fixes their order and choices, but not the machine's timing.
type trial struct {
	*site
	random   *rand.Rand
	source   *source
	reporter *reporter
	bus      *bus.Bus
	log      logView
}

func newTrial(s *site, nats string, events int, ingests ...*process) *trial {
	tr := &trial{site: s, random: rand.New(rand.NewPCG(*seed, 0)), source: newSource(s.t, nats, *seed, events), log: viewLog(s.t, nats)}
	tr.log.shorten(duplicateWindow, ackWait)
	tr.bus, tr.reporter = connect(s.t, nats), startReporter(s.t, tr.source, ingests)
	return tr
}

// run deals the faults in shuffled rounds, until there have been count and at least one of each.
func (tr *trial) run(faults []fault, count int) {
	count = max(count, len(faults))
	struck := map[string]int{}
	for i := range count {
		if i%len(faults) == 0 {
			tr.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		f := faults[i%len(faults)]
		// Each fault finds its share of the events still on their way.
		for tr.source.recorded < tr.source.planned*(i+1)/count {
			tr.source.record(2000)
		}
		began := time.Now()
		f.strike()
		struck[f.name]++
		tr.t.Logf("fault %d: %s (%s)", i+1, f.name, time.Since(began).Round(time.Millisecond))
	}
	tr.source.flush()
	tr.reporter.stop()
	expect.Eventually(tr.t, "the outside events are in the ledger", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return tr.bus.AwaitOutside(ctx) == nil
	})
	tr.log.awaitWritten()
	for _, name := range slices.Sorted(maps.Keys(struck)) {
		tr.t.Logf("%3d × %s", struck[name], name)
	}
	tr.t.Logf("seed %d: %d faults over %d events, and %d outside events with %d repeats",
		*seed, count, tr.source.recorded, len(tr.reporter.sent), tr.reporter.repeats)
}

// flowUntil keeps events coming until done is closed.
func (tr *trial) flowUntil(what string, done <-chan struct{}) {
	tr.t.Helper()
	expect.Eventually(tr.t, what, func() bool {
		tr.source.record(100)
		select {
		case <-done:
			return true
		case <-time.After(20 * time.Millisecond):
			return false
		}
	})
}

// flowUpTo keeps events coming for a random time.
func (tr *trial) flowUpTo(longest time.Duration) {
	done := make(chan struct{})
	time.AfterFunc(time.Duration(tr.random.Int64N(int64(longest))), func() { close(done) })
	tr.flowUntil("the time is up", done)
}

func pick[T any](tr *trial, from []T) T { return from[tr.random.IntN(len(from))] }

func TestFaults(t *testing.T) {
	t.Parallel()
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		tr := newFleetTrial(t, *eventCount-*eventCount/8, *deduplicate)
		tr.run(tr.faults(), *faultCount-*faultCount/8)
		for _, wrong := range tr.audit() {
			t.Error(wrong)
		}
	})
	t.Run("weir up", func(t *testing.T) {
		t.Parallel()
		nats := reserve(t)
		s := up(t, "--policy", writePolicy(t, trialPolicy), "--nats-listen", nats)
		weir := s.ingest
		tr := newTrial(s, nats, *eventCount/8, weir)
		// The engine has a process group of its own, and stops when it sees that its parent has died.
		restart := func(withEngine bool) func() {
			return func() {
				tr.flowUpTo(time.Second)
				if withEngine {
					weir.killChildren()
				}
				weir.stop(syscall.SIGKILL)
				tr.flowUpTo(200 * time.Millisecond)
				weir.start()
				weir.ready()
			}
		}
		tr.run([]fault{{"kill -9 of weir up", restart(false)}, {"kill -9 of weir up and its ClickHouse", restart(true)}}, *faultCount/8)
		wrong := tr.auditAnswers()
		weir.stop(syscall.SIGTERM)
		engine, err := chdb.Start(t.Context(), chdb.Config{Dir: filepath.Join(weir.dir, "weir-data", "clickhouse")})
		expect.NoError(t, err)
		t.Cleanup(func() { expect.NoError(t, engine.Close()) })
		for _, wrong := range append(wrong, auditTables(t, engine.DSN(), tr.source)...) {
			t.Error(wrong)
		}
	})
}

// The audit must see the repeats everywhere, or its silence in TestFaults would prove nothing.
func TestFaultsAreCaughtWithoutDeduplication(t *testing.T) {
	t.Parallel()
	tr := newFleetTrial(t, 4000, false)
	tr.run([]fault{{"a spool replayed", tr.replaySpool}}, 1)
	found := strings.Join(tr.audit(), "\n")
	t.Log(found)
	for _, where := range []string{"the API", "events", "usage_quarters", "usage_days", "account_days"} {
		expect.Contains(t, "the audit", found, where+": ")
	}
}
