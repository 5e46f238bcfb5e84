package ledger

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
)

var benchEvents = flag.Int("events", 3_000_000, "how many events each benchmark stores")

const benchBatch = 2000

// traffic returns encoded batches, with events evenly spaced on average. There are 10,000 accounts with two keys and two
// addresses each, and 20 routes. The first account sends a tenth of the requests, and the rest are equally busy.
func traffic(b *testing.B, start time.Time, span time.Duration) (batches [][]byte) {
	r := rand.New(rand.NewPCG(3, 4))
	callers := make([]events.Event, 20_000)
	for i := range callers {
		callers[i] = events.Event{
			Account: fmt.Sprintf("account-%d", i/2), KeyID: fmt.Sprintf("key_%016x", r.Uint64()), IP: r.Uint64(),
			Plan: []string{"free", "pro", "team"}[i/2%3],
		}
	}
	routes := make([]string, 20)
	for i := range routes {
		routes[i] = fmt.Sprintf("GET /v1/resource%d/{id}", i)
	}
	now, gap := start.UnixNano(), int64(span)/int64(*benchEvents)
	for seq := range *benchEvents / benchBatch {
		batch := events.Batch{Boot: 7, Seq: uint64(seq + 1)}
		for range benchBatch {
			e := callers[r.IntN(len(callers))]
			if r.IntN(10) == 0 {
				e = callers[r.IntN(2)]
			}
			now += r.Int64N(2 * gap)
			route := r.IntN(len(routes))
			e.Time, e.Route, e.Method = now, routes[route], "GET"
			e.Reserved, e.Throughput = int64(1+route%5), int64(1+route%5)
			e.Duration = time.Duration(r.ExpFloat64() * float64(20*time.Millisecond))
			switch n := r.IntN(100); {
			case n < 3:
				e.Status, e.Outcome, e.Limit, e.RequestID, e.Duration = 429, events.Refused, "burst", r.Uint64(), 0
			case n < 4:
				e.Status = 500
			default:
				e.Status, e.Billed, e.CU = 200, true, e.Reserved
			}
			batch.Events = append(batch.Events, e)
		}
		batches = append(batches, encode(b, batch)...)
	}
	return batches
}

// BenchmarkPipeline times encoded batches from their publication until the ledger has them all.
func BenchmarkPipeline(b *testing.B) {
	batches := traffic(b, time.Now(), time.Duration(*benchEvents)*time.Second/400_000)
	for b.Loop() {
		b.StopTimer()
		log := natstest.Start(b).Bus
		w := NewWriter(migrated(b, chdbtest.DSN(b)), log)
		stop := run(b, w)
		b.StartTimer()
		for seq, data := range batches {
			expect.NoError(b, log.PublishBatch(7, uint64(seq+1), data)(b.Context()))
		}
		expect.NoError(b, w.Drain(b.Context()))
		stop()
	}
	b.ReportMetric(float64(b.N**benchEvents)/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkVisibility times one event from its publication until a query counts it.
func BenchmarkVisibility(b *testing.B) {
	l, log := migrated(b, chdbtest.DSN(b)), natstest.Start(b).Bus
	run(b, NewWriter(l, log))
	var waits []time.Duration
	for seq := int64(1); b.Loop(); seq++ {
		began := time.Now()
		publish(b, log, events.Batch{Boot: 1, Seq: uint64(seq), Events: []events.Event{{Time: time.Now().UnixNano()}}})
		expect.Eventually(b, "the event is counted", func() bool { return admitted(b, l) == seq })
		waits = append(waits, time.Since(began))
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
}

// filled returns a ledger that holds traffic from 1 June 2024 on, rolled up.
func filled(b *testing.B, span time.Duration) *Ledger {
	l := migrated(b, chdbtest.DSN(b))
	for load := range slices.Chunk(traffic(b, at("2024-06-01T00:00:00Z"), span), gatherEvents/benchBatch) {
		putEncoded(b, l, load)
	}
	expect.NoError(b, l.RollUp(b.Context()))
	expect.Eventually(b, "merges end", func() bool { return scalar[uint64](b, l, "SELECT count() FROM system.merges") == 0 })
	return l
}

// BenchmarkDisk stores traffic at the pace of 20 million events in 30 days. Sparser traffic takes more for each event.
func BenchmarkDisk(b *testing.B) {
	for b.Loop() {
		l := filled(b, 30*24*time.Hour/20_000_000*time.Duration(*benchEvents))
		disk := scalar[uint64](b, l, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()")
		b.ReportMetric(float64(disk)/float64(*benchEvents), "B/event")
	}
}

func BenchmarkMonth(b *testing.B) {
	l := filled(b, 30*24*time.Hour)
	kolkata, err := time.LoadLocation("Asia/Kolkata")
	expect.NoError(b, err)
	for _, zone := range []*time.Location{time.UTC, kolkata} {
		from := time.Date(2024, 6, 1, 0, 0, 0, 0, zone)
		for name, q := range map[string]Query{
			"LargeAccountByDayAndRoute": {Account: "account-0", Window: Day, GroupBy: []string{"route"}},
			"EveryAccountsTotal":        {GroupBy: []string{"account"}},
		} {
			q.Meter, q.From, q.To, q.Zone = CU, from, from.AddDate(0, 1, 0), zone
			b.Run(name+"/"+zone.String(), func(b *testing.B) {
				for b.Loop() {
					if rows, err := l.Usage(b.Context(), q); err != nil || len(rows) < 600 {
						b.Fatal(len(rows), err)
					}
				}
			})
		}
	}
}
