package events_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
)

func readLog(t *testing.T, b *bus.Bus) *tally {
	t.Helper()
	var last uint64
	eventually(t, "the log's end", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		last, _ = b.LastSeq(ctx)
		return last > 0
	})
	ctx, cancel := context.WithCancel(patient(t))
	defer cancel()
	var l tally
	_ = b.Follow(ctx, 0, func(seq uint64, data []byte) {
		if l.add(data); seq >= last {
			cancel()
		}
	})
	return &l
}

func TestAMillionEventsWaitOnDiskWhileNATSIsAway(t *testing.T) {
	s := natstest.Start(t)
	r := open(t, events.Config{Sink: s.Bus})
	s.Stop()
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	const n = 1_000_000
	before := heap()
	record(r, 0, n)
	eventually(t, "every event sealed", func() bool { return r.Stats().Events == n })
	// Spare runs are the one thing that grows with the number of processors.
	grown, allowed := heap()-before, int64(6<<20+runtime.GOMAXPROCS(0)*160<<10)
	if t.Logf("the heap grew by %d bytes for %d in the spool", grown, r.Stats().SpoolBytes); grown > allowed {
		t.Errorf("that is more than %d", allowed)
	}
	s.Restart()
	must(t, r.Flush(patient(t)))
	readLog(t, s.Bus).expect(t, n)
}

func TestTheNextBootSendsWhatCloseLeft(t *testing.T) {
	s, dir := natstest.Start(t), t.TempDir()
	r := open(t, events.Config{Dir: dir, Boot: 1, Sink: s.Bus})
	record(r, 0, 1000)
	must(t, r.Flush(patient(t)))
	s.Stop()
	record(r, 1000, 2000)
	must(t, r.Close(context.Background()))

	r = open(t, events.Config{Dir: dir, Boot: 2, Sink: s.Bus})
	record(r, 2000, 3000)
	s.Restart()
	must(t, r.Flush(patient(t)))
	l := readLog(t, s.Bus)
	l.expect(t, 3000)
	perBoot := map[uint64]int{}
	for _, h := range l.batches() {
		perBoot[h.Boot] += h.Count
	}
	if perBoot[1] != 2000 || perBoot[2] != 1000 {
		t.Errorf("events by boot: %v", perBoot)
	}
}

func TestNoEventIsLostWithAClustersLeader(t *testing.T) {
	c := natstest.StartCluster(t)
	r := open(t, events.Config{Sink: c.Connect()})
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 500 {
			record(r, i*20, (i+1)*20)
			time.Sleep(time.Millisecond)
		}
	})
	eventually(t, "traffic", func() bool { return r.Stats().Published > 0 })
	c.Leader().Stop()
	wg.Wait()
	must(t, r.Flush(patient(t)))
	l := readLog(t, c.Bus)
	// A batch sent during the election can be overtaken by the one behind it.
	slices.SortFunc(l.headers, func(a, b events.Header) int { return int(a.Seq) - int(b.Seq) })
	l.expect(t, 10_000)
}

// BenchmarkRecordToFollow times each event from Record to the reconciler's read, at 10,000 a second.
func BenchmarkRecordToFollow(b *testing.B) {
	s := natstest.Start(b)
	r := open(b, events.Config{Sink: s.Connect()})
	ctx, cancel := context.WithCancel(patient(b))
	var waits []time.Duration
	var wg sync.WaitGroup
	wg.Go(func() {
		var d events.Decoder
		_ = s.Bus.Follow(ctx, 0, func(_ uint64, data []byte) {
			_ = d.Reset(data)
			for _, e := range d.Events() {
				waits = append(waits, time.Since(time.Unix(0, e.Time)))
			}
			if len(waits) >= b.N {
				cancel()
			}
		})
	})
	b.ResetTimer()
	for i, start := 0, time.Now(); i < b.N; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * 100 * time.Microsecond)))
		r.Record(&events.Event{Time: time.Now().UnixNano()})
	}
	wg.Wait()
	slices.Sort(waits)
	b.ReportMetric(waits[b.N/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(waits[b.N*99/100].Seconds()*1000, "p99-ms")
}
