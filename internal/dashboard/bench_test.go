package dashboard_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const benchPolicy = `
plans:
  pro:
    limits:
      - {name: minute, requests: 600, per: 1m}
      - {name: monthly, cu: 1000000, per: month}
    price: {currency: USD, base: 49, charges: [{meter: cu, unit: 0.001}]}
`

// BenchmarkPages times all the calls that a page makes as it opens, over 30 days of traffic.
func BenchmarkPages(b *testing.B) {
	for _, size := range []struct{ accounts, events int }{{1_000, 500_000}, {10_000, 5_000_000}} {
		b.Run(fmt.Sprint(size.accounts, "_accounts"), func(b *testing.B) {
			w := filled(b, size.accounts, size.events)
			for _, page := range pagesAt(time.Now()) {
				b.Run(page.name, func(b *testing.B) {
					for b.Loop() {
						open(b, w, page.calls)
					}
				})
			}
		})
	}
}

type page struct {
	name  string
	calls []string
}

// pagesAt follows web/assets, at the range that a page starts with.
func pagesAt(now time.Time) []page {
	const week = 7 * 24 * time.Hour
	between := func(from, to time.Time) string {
		return "&tz=Europe/Paris&from=" + from.UTC().Format(time.RFC3339) + "&to=" + to.UTC().Format(time.RFC3339)
	}
	end := now.Truncate(time.Hour).Add(time.Hour)
	shown, before := between(end.Add(-week), end), between(end.Add(-2*week), now.Add(-week))
	traffic := func(filter string, more ...string) []string {
		calls := []string{"usage?meter=requests" + before + filter, "usage?meter=cu" + before + filter}
		for _, query := range append(more, "requests", "cu", "refused", "requests&group_by=status", "requests&window=hour", "refused&window=hour",
			"cu&window=hour", "refused&window=hour&group_by=limit", "cu&top=6&group_by=route") {
			calls = append(calls, "usage?meter="+query+shown+filter)
		}
		return calls
	}
	id := servicetest.AccountID(7)
	return []page{
		{"overview", append(traffic("", "cu&top=6&group_by=account", "shadowed&top=6&group_by=limit,account"), "quotas?above=0.8&limit=6")},
		{"accounts", []string{"accounts?limit=50"}},
		{"account", append(traffic("&account="+id, "requests&top=6&group_by=key", "shadowed&top=6&group_by=limit"), "accounts/"+id, "accounts/"+id+"/quota")},
		{"keys", []string{"accounts/" + id, "keys?limit=100&account=" + id}},
		{"statement", []string{"accounts/" + id, "accounts/" + id + "/statement"}},
		{"requests", []string{"requests?limit=25" + shown}},
		{"pipeline", []string{"pipeline"}},
	}
}

// open makes six calls at a time, as a browser does.
func open(b *testing.B, w *servicetest.Weir, calls []string) {
	var all sync.WaitGroup
	connections := make(chan struct{}, 6)
	for _, call := range calls {
		connections <- struct{}{}
		all.Go(func() {
			defer func() { <-connections }()
			expect.Equal(b, call, w.Admin(http.MethodGet, "/v1/"+call, "").Status, http.StatusOK)
		})
	}
	all.Wait()
}

func filled(b *testing.B, accounts, total int) *servicetest.Weir {
	const batchSize, history = 5000, 30 * 24 * time.Hour
	c := servicetest.Config(b, benchPolicy)
	c.NATSListen = "127.0.0.1:0"
	w := servicetest.Up(b, c, zerolog.Nop())
	w.Populate(accounts)
	log, err := bus.Connect(b.Context(), bus.Options{URL: w.NATS, Token: w.NATSToken})
	expect.NoError(b, err)
	defer log.Close()

	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-history)
	batch := events.Batch{Boot: 1, Events: make([]events.Event, batchSize)}
	for sent := 0; sent < total; sent += batchSize {
		for i := range batch.Events {
			account := servicetest.AccountID(random.IntN(accounts))
			e := events.Event{
				Time: start.Add(history / time.Duration(total) * time.Duration(sent+i)).UnixNano(), Account: account, KeyID: account,
				Plan: "pro", Method: http.MethodGet, Route: fmt.Sprint("GET /v1/", random.IntN(10)), Status: http.StatusOK, Billed: true, CU: 3,
			}
			if random.IntN(50) == 0 {
				e.Outcome, e.Status, e.Limit, e.Billed, e.CU = events.Refused, http.StatusTooManyRequests, "minute", false, 0
			}
			batch.Events[i] = e
		}
		batch.Seq++
		data, err := batch.Encode()
		expect.NoError(b, err)
		expect.NoError(b, log.PublishBatch(batch.Boot, batch.Seq, data)(b.Context()))
	}
	expect.NoError(b, log.AwaitLog(b.Context()))
	l, err := ledger.Open(b.Context(), c.ClickHouse, zerolog.Nop())
	expect.NoError(b, err)
	defer l.Close()
	expect.NoError(b, l.RollUp(b.Context()))
	return w
}
