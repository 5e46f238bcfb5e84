package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

func TestScanAndSearchPageThroughEachEventOnce(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	r, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-3*time.Hour)
	from, to := start.Add(10*time.Minute), start.Add(100*time.Minute)
	const odd = `it's \ a "name"`
	var all []events.Event
	for boot := range uint64(3) {
		b := events.Batch{Boot: 1<<63 + boot, Seq: 1}
		for range 60 { // Many share an instant, so pages end between events of one time.
			b.Events = append(b.Events, events.Event{
				Time: start.Add(time.Duration(r.IntN(12)) * 10 * time.Minute).UnixNano(), Account: []string{"a", odd}[r.IntN(2)],
				Outcome: events.Refused, RequestID: 1<<63 + uint64(len(all)+len(b.Events)),
			})
		}
		put(t, l, b)
		put(t, l, b)
		all = append(all, b.Events...)
	}
	slices.SortStableFunc(all, func(a, b events.Event) int { return cmp.Compare(a.Time, b.Time) })

	for _, account := range []string{"", odd} {
		var want, scanned, found []uint64
		for _, e := range all {
			if e.Time >= from.UnixNano() && e.Time < to.UnixNano() && (account == "" || e.Account == account) {
				want = append(want, e.RequestID)
			}
		}
		expect.NoError(t, l.Scan(t.Context(), Scan{From: from, To: to, Account: account, page: 13}, func(e *Event) error {
			scanned = append(scanned, e.RequestID)
			return nil
		}))
		for s := (Search{From: from, To: to, Account: account, Size: 17}); ; {
			page, next, err := l.Search(t.Context(), s)
			expect.NoError(t, err)
			for _, e := range page {
				found = slices.Insert(found, 0, e.RequestID)
			}
			if s.After = next; next == "" {
				break
			}
		}
		if len(want) < 40 || !slices.Equal(scanned, want) || !slices.Equal(found, want) {
			t.Errorf("account %q:\nwant    %x\nscanned %x\nfound   %x", account, want, scanned, found)
		}
	}

	one, _, err := l.Search(t.Context(), Search{To: time.Now(), RequestID: all[7].RequestID, Size: 5})
	expect.NoError(t, err)
	expect.Equal(t, "events with one id", len(one), 1)
	enough := errors.New("enough")
	expect.Equal(t, "a scan that is stopped", l.Scan(t.Context(), Scan{To: to}, func(*Event) error { return enough }), enough)

	expect.NoError(t, l.Expire(t.Context(), time.Now().AddDate(0, 2, 0), nil))
	expect.Contains(t, "a scan of expired events", fmt.Sprint(l.Scan(t.Context(), Scan{To: to}, func(*Event) error { return nil })), "have expired")
}

func BenchmarkScan(b *testing.B) {
	l := migrated(b, chdbtest.DSN(b))
	start := time.Now().Add(-time.Hour)
	for seq := range uint64(5) {
		var batches []events.Batch
		for i := range uint64(100) {
			batch := events.Batch{Boot: 1, Seq: 1 + 100*seq + i, Events: make([]events.Event, 1000)}
			for j := range batch.Events {
				batch.Events[j] = events.Event{Time: start.UnixNano() + int64(batch.Seq)*1e6 + int64(j), Account: "acme", Plan: "free", Status: 200}
			}
			batches = append(batches, batch)
		}
		put(b, l, batches...)
	}
	read := 0
	for b.Loop() {
		expect.NoError(b, l.Scan(b.Context(), Scan{To: time.Now()}, func(*Event) error { read++; return nil }))
	}
	b.ReportMetric(float64(read)/b.Elapsed().Seconds(), "events/s")
}
