package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

const (
	sourceAccounts = 300
	sourceSpan     = 48 * time.Hour
	quarterHour    = 15 * time.Minute
)

// A bucket is one account's span of time, named by its start in Unix seconds.
type bucket struct {
	account string
	start   int64
}

// A recorder is an edge's Recorder, which reaches NATS through a relay of its own.
type recorder struct {
	*events.Recorder
	t    testing.TB
	dir  string
	link *relay
	bus  *bus.Bus
}

func (r *recorder) open() {
	var err error
	r.Recorder, err = events.Open(events.Config{Dir: r.dir, Sink: r.bus})
	expect.NoError(r.t, err)
}

// close waits for no acknowledgement, and leaves the rest in the spool.
func (r *recorder) close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	expect.NoError(r.t, r.Close(ctx))
	expect.Equal(r.t, "events dropped", r.Stats().Dropped, 0)
}

// flush returns once JetStream has acknowledged everything recorded.
func (r *recorder) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	expect.NoError(r.t, r.Flush(ctx))
}

// A source records seeded events over two past days, and keeps its own account of them.
type source struct {
	random    *rand.Rand
	recorders []*recorder
	accounts  []string
	first     time.Time
	// The source's clock crosses the two days in this many events, and then starts again.
	planned, recorded int
	want              map[bucket]usage
}

func newSource(t testing.TB, nats string, seed uint64, planned int) *source {
	s := &source{
		random: rand.New(rand.NewPCG(seed, 1)), planned: planned, want: map[bucket]usage{},
		first: time.Now().Truncate(24 * time.Hour).Add(-sourceSpan),
	}
	for i := range sourceAccounts {
		s.accounts = append(s.accounts, fmt.Sprint("source-", i))
	}
	for range 3 {
		r := &recorder{t: t, dir: t.TempDir(), link: startRelay(t, nats)}
		r.bus = connect(t, r.link.address)
		r.open()
		t.Cleanup(r.close)
		s.recorders = append(s.recorders, r)
	}
	return s
}

func (s *source) record(n int) {
	// One call in ten is late, for a quarter hour that may have been rolled up.
	offset := time.Duration(float64(sourceSpan-quarterHour) * float64(s.recorded%s.planned) / float64(s.planned))
	if s.random.IntN(10) == 0 {
		offset = time.Duration(s.random.Float64() * float64(offset))
	}
	for range n {
		// Times are whole seconds, so that many events differ only in their identity.
		at := s.first.Add(offset + time.Duration(s.random.Int64N(int64(quarterHour)))).Truncate(time.Second)
		account := s.accounts[s.random.IntN(1+s.random.IntN(sourceAccounts))]
		e := events.Event{Time: at.UnixNano(), Account: account, KeyID: account, Plan: "rate", Method: "GET", Status: ok}
		used := usage{requests: 1}
		switch s.random.IntN(10) {
		case 0:
			e.Outcome, e.Status, e.Limit, used = events.Refused, tooMany, "rate", usage{refused: 1}
		case 1:
			e.Status = 500
		default:
			used.cu = 1 + s.random.Int64N(100)
			e.Billed, e.CU = true, used.cu
		}
		s.recorders[s.random.IntN(len(s.recorders))].Record(&e)
		b := bucket{account, at.Truncate(quarterHour).Unix()}
		s.want[b] = s.want[b].plus(used)
	}
	s.recorded += n
}

func (s *source) flush() {
	for _, r := range s.recorders {
		r.flush()
	}
}

// totals sums what was recorded by a longer span, or over all time if that is 0.
func (s *source) totals(span time.Duration) map[bucket]usage {
	totals := map[bucket]usage{}
	for b, used := range s.want {
		if b.start = time.Unix(b.start, 0).Truncate(span).Unix(); span == 0 {
			b.start = 0
		}
		totals[b] = totals[b].plus(used)
	}
	return totals
}
