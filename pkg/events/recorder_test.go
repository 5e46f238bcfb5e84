package events_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmeter/weir/pkg/events"
)

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for ctx := patient(t); !ok(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("never saw: " + what)
		}
	}
}

// A tally counts as the ledger does: once for each boot and batch. Events are told apart by their RequestID.
type tally struct {
	mu      sync.Mutex
	headers []events.Header
	known   map[[2]uint64]bool
	counts  map[uint64]int
	err     error
}

func (l *tally) add(data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil {
		l.known, l.counts = map[[2]uint64]bool{}, map[uint64]int{}
	}
	var d events.Decoder
	l.err = errors.Join(l.err, d.Reset(bytes.Clone(data)))
	if id := [2]uint64{d.Boot, d.Seq}; !l.known[id] {
		l.known[id], l.headers = true, append(l.headers, d.Header)
		for _, e := range d.Events() {
			l.counts[e.RequestID]++
		}
	}
}

func (l *tally) batches() []events.Header {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.headers)
}

// expect checks that events 0 to n-1 came once each, in batches numbered from 1.
func (l *tally) expect(t *testing.T, n int) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	must(t, l.err)
	for id := range uint64(n) {
		if l.counts[id] != 1 {
			t.Fatalf("event %d came %d times; %d of %d came", id, l.counts[id], len(l.counts), n)
		}
	}
	last := map[uint64]uint64{}
	for _, h := range l.headers {
		if last[h.Boot]++; h.Seq != last[h.Boot] {
			t.Fatalf("batch %d came in place of %d", h.Seq, last[h.Boot])
		}
	}
	if len(l.counts) != n {
		t.Fatalf("%d events came, want %d", len(l.counts), n)
	}
}

// A sink stands in for the log where NATS does not matter. It is away until up.
type sink struct {
	tally
	reachable atomic.Bool
}

func awaySink() *sink { return &sink{} }
func upSink() *sink   { return awaySink().up() }

func (s *sink) up() *sink {
	s.reachable.Store(true)
	return s
}

func (s *sink) PublishBatch(_, _ uint64, batch []byte) func(context.Context) error {
	if !s.reachable.Load() {
		return func(context.Context) error { return errors.New("away") }
	}
	s.add(batch)
	return func(context.Context) error { return nil }
}

type sinkFunc func(boot, seq uint64, batch []byte) func(context.Context) error

func (f sinkFunc) PublishBatch(boot, seq uint64, batch []byte) func(context.Context) error {
	return f(boot, seq, batch)
}

func open(t testing.TB, c events.Config) *events.Recorder {
	t.Helper()
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	r, err := events.Open(c)
	must(t, err)
	t.Cleanup(func() { _ = r.Close(context.Background()) })
	return r
}

func record(r *events.Recorder, from, to int) {
	for id := from; id < to; id++ {
		r.Record(&events.Event{Time: int64(id), RequestID: uint64(id), Account: "acme", KeyID: fmt.Sprint("key-", id), Status: 200})
	}
}

// replay opens a spool as the next run of the edge would, and returns all that it held.
func replay(t *testing.T, dir string) (*sink, events.Stats) {
	t.Helper()
	s := upSink()
	r := open(t, events.Config{Dir: dir, Sink: s})
	must(t, r.Flush(patient(t)))
	must(t, r.Close(patient(t)))
	return s, r.Stats()
}

func TestConcurrentEventsArriveOnceEach(t *testing.T) {
	s, dir := upSink(), t.TempDir()
	r := open(t, events.Config{Dir: dir, Sink: s})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { record(r, i*5000, (i+1)*5000) })
	}
	wg.Wait()
	must(t, r.Close(patient(t)))
	s.expect(t, 40000)
	if files := segments(t, dir); len(files) != 0 {
		t.Errorf("acknowledged batches stay in %v", files)
	}
	r.Record(&events.Event{})
	if stats := r.Stats(); stats.Events != 40000 || stats.Dropped != 1 || !errors.Is(r.Flush(t.Context()), events.ErrClosed) {
		t.Errorf("after Close: %+v", stats)
	}
}

func TestRecordKeepsEveryPartAndNoReference(t *testing.T) {
	got := make(chan []byte, 1)
	r := open(t, events.Config{Sink: sinkFunc(func(_, _ uint64, batch []byte) func(context.Context) error {
		got <- bytes.Clone(batch)
		return func(context.Context) error { return nil }
	})})
	for _, want := range fixture.Events {
		e := want
		e.Fields = slices.Clone(e.Fields)
		r.Record(&e)
		clear(e.Fields)
		if b, err := events.Decode(<-got); err != nil || !reflect.DeepEqual(b.Events, []events.Event{want}) {
			t.Fatalf("%v: got %+v", err, b)
		}
	}
}

func TestTheLargestAndSmallestEventsFitTheirBatches(t *testing.T) {
	s, charges, huge := upSink(), make([]byte, events.MaxChargeBytes), hugeEvent()
	r := open(t, events.Config{Sink: s, Charges: func(seq uint64, dst []byte) []byte {
		if seq > 20 {
			return dst
		}
		return append(dst, charges...)
	}})
	for range 50 {
		r.Record(&huge)
	}
	for range 150_000 {
		r.Record(&events.Event{})
	}
	must(t, r.Close(patient(t)))
	if stats := r.Stats(); s.err != nil || stats.Corrupt != 0 || s.counts[0] != 150_050 {
		t.Fatalf("%v: %d events came: %+v", s.err, s.counts[0], stats)
	}
}

func TestChargesAreSealedUnderTheirSeqAndAnIdleRecorderRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := upSink()
		var calls, waiting atomic.Int64
		r := open(t, events.Config{Sink: s, Charges: func(seq uint64, dst []byte) []byte {
			if calls.Add(1); waiting.Load() == 0 {
				return dst
			}
			waiting.Add(-1)
			return append(dst, bytes.Repeat([]byte{byte(seq)}, 100<<10)...)
		}})
		waiting.Store(3)
		r.Wake()
		synctest.Wait()
		got := s.batches()
		if len(got) != 3 {
			t.Fatalf("%d batches came with no time passing, want 3", len(got))
		}
		for i, h := range got {
			if h.Seq != uint64(i+1) || h.Count != 0 || h.Charges[0] != byte(h.Seq) {
				t.Errorf("batch %d is %d, with the charges of %d", i+1, h.Seq, h.Charges[0])
			}
		}
		before := calls.Load()
		time.Sleep(time.Hour)
		if calls.Load() != before {
			t.Error("an idle recorder asked for charges")
		}
		r.Wake()
		synctest.Wait()
		if len(s.batches()) != 3 {
			t.Error("sealed an empty batch")
		}
	})
}

func TestBatchesArePipelinedAndResentInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var sent []uint64
		answers := make(chan error)
		r := open(t, events.Config{Sink: sinkFunc(func(_, seq uint64, _ []byte) func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			sent = append(sent, seq)
			return func(context.Context) error { return <-answers }
		})})
		expect := func(want ...uint64) {
			t.Helper()
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(sent, want) {
				t.Errorf("sent %v, want %v", sent, want)
			}
		}
		for i := range 4 {
			record(r, i, i+1)
			time.Sleep(10 * time.Millisecond)
		}
		answers <- nil
		expect(1, 2, 3, 4)
		answers <- nil
		answers <- errors.New("no acknowledgement")
		expect(1, 2, 3, 4, 3)
		close(answers)
		expect(1, 2, 3, 4, 3, 4)
	})
}

// A copy of the folder is what a killed process would leave.
func TestAnEventIsInTheSpoolWithin10ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, left := t.TempDir(), t.TempDir()
		r := open(t, events.Config{Dir: dir, Sink: awaySink()})
		const n, perMillisecond = 1000, 10
		for i := range n {
			record(r, i, i+1)
			time.Sleep(time.Millisecond / perMillisecond)
			if sealed := int(r.Stats().Events); sealed <= i-10*perMillisecond {
				t.Fatalf("%d of %d events are sealed", sealed, i+1)
			}
		}
		time.Sleep(10 * time.Millisecond)
		must(t, os.CopyFS(left, os.DirFS(dir)))
		s, _ := replay(t, left)
		s.expect(t, n)
	})
}

func TestRecordWaitsForASlowSealer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, resume, huge := upSink(), make(chan struct{}), hugeEvent()
		r := open(t, events.Config{Sink: s, Charges: func(_ uint64, dst []byte) []byte { <-resume; return dst }})
		var recorded atomic.Int64
		var wg sync.WaitGroup
		wg.Go(func() {
			for ; recorded.Load() < 600; recorded.Add(1) {
				r.Record(&huge)
			}
		})
		time.Sleep(5 * time.Second)
		if held := recorded.Load() * int64(len(encode(t, events.Batch{Events: []events.Event{huge}}))); held > 33<<20 || !r.Full() {
			t.Errorf("%d bytes are held, and Full is %v", held, r.Full())
		}
		close(resume)
		wg.Wait()
		must(t, r.Flush(t.Context()))
		if s.counts[0] != 600 || r.Full() {
			t.Errorf("%d events came: %+v", s.counts[0], r.Stats())
		}
	})
}

// BenchmarkRecord includes sealing, spooling and reading the spool back.
func BenchmarkRecord(b *testing.B) {
	acknowledged := func(context.Context) error { return nil }
	r := open(b, events.Config{Sink: sinkFunc(func(uint64, uint64, []byte) func(context.Context) error { return acknowledged })})
	all := traffic(1024)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			r.Record(&all[i%1024])
		}
	})
	must(b, r.Flush(patient(b)))
	if stats := r.Stats(); stats.Events != uint64(b.N) {
		b.Fatalf("%+v", stats)
	}
}
