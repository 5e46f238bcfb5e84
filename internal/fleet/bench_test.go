package fleet_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// BenchmarkBudgetLatency times a request on one edge until another refuses because of it, over loopback, with the log
// fsynced. Meanwhile four edges take 10,000 requests a second over 10,000 keys, each key on any edge.
func BenchmarkBudgetLatency(b *testing.B) {
	server := natstest.Start(b)
	startReconciler(b, server.Connect())
	var edges []*edge
	for range 4 {
		edges = append(edges, startEdge(b, server.Connect()))
	}
	ctx, stop := context.WithCancel(b.Context())
	var wg sync.WaitGroup
	sent, began := 0, time.Now()
	wg.Go(func() {
		minute := &meter.Limit{Max: 1000, Per: time.Minute, Dearest: 1}
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			for ; sent < int(time.Since(began)/(100*time.Microsecond)); sent++ {
				e := edges[(sent+sent/10_000)%len(edges)]
				e.ask(meter.Claim{Limit: minute, Counter: meter.CounterID(sent % 10_000), Cost: 1})
				e.recorder.Record(&events.Event{Time: int64(e.clock.Now()), Account: "acme", KeyID: "key_0123456789", Status: 200})
			}
		}
	})
	var latencies []time.Duration
	probe := meter.Claim{Limit: &meter.Limit{Max: 1, Per: time.Minute}, Counter: 1 << 32, Cost: 1}
	for b.Loop() {
		probe.Counter++
		start := time.Now()
		edges[0].ask(probe)
		for edges[1].used(probe) == 0 {
			time.Sleep(100 * time.Microsecond)
		}
		latencies = append(latencies, time.Since(start))
		time.Sleep(time.Duration(probe.Counter%30) * 100 * time.Microsecond) // so that probes fall at any point between seals
	}
	stop()
	wg.Wait()
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(latencies[len(latencies)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(float64(sent)/time.Since(began).Seconds(), "requests/s")
}

// BenchmarkManyCounters times the longest wait for a lease while an edge joins and a snapshot is
// written, and how long that edge and a new reconciler take to load. It lasts over a minute, to meet a snapshot.
func BenchmarkManyCounters(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			server := natstest.Start(b)
			stop, first := startReconciler(b, server.Connect()), startEdge(b, server.Connect())
			claim := meter.Claim{Limit: &meter.Limit{Max: 1000, Per: time.Hour, Dearest: 1}, Cost: 1}
			for range n {
				claim.Counter = meter.CounterID(rand.Uint64())
				first.spend(b, claim, 3)
			}
			wantUse(b, server.Bus, claim, 3)

			var longest time.Duration
			leased := quota(1)
			var probing sync.WaitGroup
			probing.Go(func() {
				for end := time.Now().Add(65 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
					leased.Counter++
					longest = max(longest, timed(func() { first.spend(b, leased, 1) }))
				}
			})
			join := timed(func() { startEdge(b, server.Connect()) })
			probing.Wait()
			stop()
			restart := timed(func() {
				startReconciler(b, server.Connect())
				wantUse(b, server.Bus, claim, 3)
			})
			b.ReportMetric(longest.Seconds()*1000, "longest-wait-ms")
			b.ReportMetric(join.Seconds()*1000, "join-ms")
			b.ReportMetric(restart.Seconds()*1000, "restart-ms")
		})
	}
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}
