package ledger

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
)

// run runs a writer until stop is called or the test ends.
func run(t testing.TB, w *Writer) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		expect.NoError(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// eager returns a writer whose upkeep runs as often as it inserts.
func eager(l *Ledger, b *bus.Bus) *Writer {
	w := NewWriter(l, b)
	w.trimEvery, w.rollUpEvery = 50*time.Millisecond, gatherTime
	return w
}

func drain(t testing.TB, w *Writer) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	expect.NoError(t, w.Drain(ctx))
}

// publish gives each message an id of its own, so a batch sent twice is stored twice, as after the duplicate window.
func publish(t testing.TB, b *bus.Bus, batches ...events.Batch) {
	t.Helper()
	for _, data := range encode(t, batches...) {
		expect.NoError(t, b.PublishBatch(1, rand.Uint64(), data)(t.Context()))
	}
}

func admitted(t testing.TB, l *Ledger) int64 {
	t.Helper()
	rows, err := l.Usage(t.Context(), Query{Meter: Requests, To: lastTime})
	expect.NoError(t, err)
	return rows[0].Value.IntPart()
}

// agreeAtEveryLevel compares the ledger with batches through the days' rollups, the quarters' and the raw events.
func agreeAtEveryLevel(t testing.TB, l *Ledger, batches []events.Batch) {
	t.Helper()
	for _, q := range []Query{
		{Meter: Requests, GroupBy: []string{"account"}},
		{Meter: CU, GroupBy: []string{"account", "route"}, Window: Day},
		{Meter: CU, GroupBy: []string{"account"}, Window: Hour},
		{Meter: Requests, Window: Minute, From: at("2023-10-10T00:00:00Z")},
	} {
		if q.To = at("2023-11-12T00:00:00Z"); q.From.IsZero() {
			q.From = at("2023-08-01T00:00:00Z")
		}
		if agree(t, l, q, batches) == 0 {
			t.Fatalf("%+v has no usage to compare", q)
		}
	}
}

func TestWritersShareTheLog(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	dsn, server := chdbtest.DSN(t), natstest.Start(t)
	l := migrated(t, dsn)
	start := func() (*Writer, func()) {
		w := eager(open(t, dsn), server.Connect())
		return w, run(t, w)
	}
	steady, _ := start()
	var sent []events.Batch
	for range 4 {
		_, stop := start()
		for range 15 {
			sent = append(sent, randomBatch(r, uint64(len(sent))))
			publish(t, server.Bus, sent[len(sent)-1], pick(r, sent...))
		}
		stop()
		drain(t, steady)
		agreeAtEveryLevel(t, l, sent)
	}
	expect.Eventually(t, "the writer has rolled everything up", func() bool { return len(dirty(t, l)) == 0 })
	agreeAtEveryLevel(t, l, sent)
}

func TestClickHouseIsKilledMidStream(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(7, 8))
	engine, log := chdbtest.Start(t), natstest.Start(t).Bus
	l := open(t, engine.DSN())
	expect.NoError(t, l.Migrate(t.Context()))
	w := eager(l, log)
	run(t, w)
	var sent []events.Batch
	send := func() {
		sent = append(sent, randomBatch(r, uint64(len(sent))))
		publish(t, log, sent[len(sent)-1])
	}
	for range 4 {
		pid, stored := engine.PID(), w.Stats().Events
		expect.Eventually(t, "the writer stores more", func() bool { send(); return w.Stats().Events > stored })
		for range r.IntN(20) {
			send()
		}
		expect.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		expect.Eventually(t, "the engine is back", func() bool { send(); return engine.PID() != pid })
	}
	drain(t, w)
	agreeAtEveryLevel(t, l, sent)
	expect.NoError(t, l.RollUp(t.Context()))
	agreeAtEveryLevel(t, l, sent)
}

func TestNothingIsAcknowledgedUntilItIsStored(t *testing.T) {
	t.Parallel()
	l, log := migrated(t, chdbtest.DSN(t)), natstest.Start(t).Bus
	expect.NoError(t, l.conn.Exec(t.Context(), "ALTER TABLE event_rows ADD CONSTRAINT broken CHECK batch = 0"))
	first := NewWriter(l, log)
	stop := run(t, first)
	publish(t, log, events.Batch{Boot: 1, Seq: 1, Events: []events.Event{{Time: 1}}})
	ctx, cancel := context.WithTimeout(t.Context(), 2*gatherTime)
	defer cancel()
	if first.Drain(ctx) == nil {
		t.Fatal("the log was drained while inserts fail")
	}
	stop()

	expect.NoError(t, l.conn.Exec(t.Context(), "ALTER TABLE event_rows DROP CONSTRAINT broken"))
	second := NewWriter(l, log)
	run(t, second)
	drain(t, second)
	if n := admitted(t, l); n != 1 {
		t.Errorf("%d events, want 1", n)
	}
}

func TestUnreadableMessagesAreSetAside(t *testing.T) {
	t.Parallel()
	l, log := migrated(t, chdbtest.DSN(t)), natstest.Start(t).Bus
	publish(t, log, events.Batch{Boot: 1, Seq: 1, Events: []events.Event{{Time: 1}}})
	expect.NoError(t, log.PublishBatch(1, 2, []byte("\xffnot a batch"))(t.Context()))
	publish(t, log,
		events.Batch{Boot: 1, Seq: 3, Events: []events.Event{{Time: -1}}},
		events.Batch{Boot: 1, Seq: 4, Charges: []byte("no events")},
		events.Batch{Boot: 1, Seq: 5, Events: []events.Event{{Time: 1}}})
	w := NewWriter(l, log)
	run(t, w)
	drain(t, w)

	if n, stats := admitted(t, l), w.Stats(); n != 2 || stats.SetAside < 2 {
		t.Errorf("%d events and %+v, want 2 events and 2 messages set aside", n, stats)
	}
	kept := scalar[[]string](t, l, "SELECT groupArray(message || ': ' || cause) FROM (SELECT * FROM unreadable_messages FINAL ORDER BY log_seq)")
	if len(kept) != 2 || !strings.HasPrefix(kept[0], "\xffnot a batch: corrupt") || !strings.Contains(kept[1], "outside the years 1970 to 2099") {
		t.Errorf("set aside: %q", kept)
	}
}

func TestTheWriterTrimsTheLog(t *testing.T) {
	t.Parallel()
	l, server := migrated(t, chdbtest.DSN(t)), natstest.Start(t)
	publish(t, server.Bus, events.Batch{Boot: 1, Seq: 1, Events: []events.Event{{Time: 1}}})
	expect.NoError(t, server.Bus.SetReconciled(t.Context(), 1))
	conn, err := nats.Connect(server.URL, nats.Token(server.Token))
	expect.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	expect.NoError(t, err)
	run(t, eager(l, server.Bus))
	expect.Eventually(t, "the log is empty", func() bool {
		stream, err := js.Stream(t.Context(), bus.LogStream)
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	if n := admitted(t, l); n != 1 {
		t.Errorf("%d events, want 1", n)
	}
}
