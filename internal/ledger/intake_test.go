package ledger

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const limitedPolicy = `
meters:
  tokens: {event: job, sum: n, decimals: 0}
plans:
  free:
    limits:
      - {name: tokens, meter: tokens, max: 1000, per: month}
      - {name: cu, cu: 100000, per: month}
`

func limitedPipeline(t *testing.T) pipeline {
	p := newPipeline(t)
	rules, err := policy.Parse("policy.yaml", []byte(limitedPolicy))
	expect.NoError(t, err)
	_, _, err = p.registry.SetPolicy(t.Context(), rules)
	expect.NoError(t, err)
	_, _, err = p.registry.PutAccount(t.Context(), accounts.Patch{ID: "acme", Plan: "free"})
	expect.NoError(t, err)
	return p
}

func job(id, n string, when time.Time) cloudevent.Event {
	return cloudevent.Event{Source: "s", ID: id, Type: "job", Account: "acme", Time: when, Fields: fields("n", n)}
}

func (p pipeline) total(name string) string {
	p.t.Helper()
	rows, err := p.Usage(p.t.Context(), Query{Meter: name, Meters: testMeters, To: lastTime})
	expect.NoError(p.t, err)
	return rows[0].Value.String()
}

// charged sums the charges in the log as the reconciler does, each batch once, and counts the batches of a boot.
func (p pipeline) charged(boot uint64) (sum int64, batches int) {
	p.t.Helper()
	last, err := p.bus.LastSeq(p.t.Context())
	expect.NoError(p.t, err)
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	seen := map[[2]uint64]bool{}
	_ = p.bus.Follow(ctx, 0, func(seq uint64, data []byte) {
		if seq == last {
			cancel()
		}
		b, err := events.Decode(data)
		if expect.NoError(p.t, err); seen[[2]uint64{b.Boot, b.Seq}] {
			return
		}
		if seen[[2]uint64{b.Boot, b.Seq}] = true; b.Boot == boot {
			batches++
		}
		if len(b.Charges) > 0 {
			charges, err := new(bus.Codec).ReadCharges(b.Charges, nil)
			expect.NoError(p.t, err)
			for _, c := range charges {
				sum += c.Amount
			}
		}
	})
	return sum, batches
}

func (p pipeline) backlog() (bus.Backlog, []bus.OutsideMessage) {
	backlog, err := p.bus.Backlog(p.t.Context())
	expect.NoError(p.t, err)
	messages, err := backlog.Read(p.t.Context(), roundMessages, roundBytes)
	expect.NoError(p.t, err)
	return backlog, messages
}

func TestCrashesAndAPausedIntakeChangeNothing(t *testing.T) {
	t.Parallel()
	p, now := limitedPipeline(t), time.Now()
	run(t, NewWriter(p.Ledger, p.bus))
	request := func(seq uint64, cu int64) events.Batch {
		return events.Batch{Boot: 1, Seq: seq, Events: []events.Event{{Time: now.UnixNano(), Account: "acme", Plan: "free", Status: 200, Billed: true, CU: cu}}}
	}
	void := func(id string) {
		expect.NoError(t, p.bus.PublishOutside(t.Context(), encodeVoid(Void{ID: id, Account: "acme", From: now, To: now.Add(1)})))
	}
	publish(t, p.bus, request(1, 1000))
	p.send(job("a", "1", now), job("b", "2", now), job("a", "500", now), job("c", "4", now.Add(1)))
	p.send(job("b", "500", now.AddDate(0, -2, 0)), job("d", "8", now))
	expect.NoError(t, p.bus.PublishOutside(t.Context(), []byte{outsideVersion + 1, eventsKind}))
	void("first")
	void("overlapping")
	p.send(job("a", "500", now), job("late", "16", now))
	void("first")
	backlog, messages := p.backlog()

	// One Intake dies in the middle of an insert, and another before it can report its charges.
	kept, err := p.keep(t.Context(), backlog.Boot, []entry{readEntry(messages[0]), readEntry(messages[1])}, nil)
	expect.NoError(t, err)
	expect.NoError(t, p.insertOutside(t.Context(), kept[3:], newOutsideRows()))
	expect.NoError(t, p.insertOutside(t.Context(), kept[:1], newOutsideRows()))
	p.start(2)
	p.settle()

	// A request is replayed from a spool, and a new one comes late. Then an Intake wakes with each message in hand.
	publish(t, p.bus, request(1, 1000), request(2, 2000))
	expect.NoError(t, p.bus.AwaitLog(t.Context()))
	expect.NoError(t, p.insertOutside(t.Context(), kept, newOutsideRows()))
	for i := range messages {
		_, err := p.intake().apply(t.Context(), backlog.Boot, messages[i:])
		expect.NoError(t, err)
	}
	// This one was paused before it looked at the trail.
	paused := *readEntry(messages[3]).void
	paused.Made = messages[3].Stored
	expect.NoError(t, p.intake().voidRequests(t.Context(), &paused, new(tally)))

	expect.Equal(t, "tokens", p.total("tokens"), "20")
	expect.Equal(t, "cu", p.total(CU), "2000")
	sum, batches := p.charged(backlog.Boot)
	expect.Equal(t, "charges", sum, 20-1000)
	expect.Equal(t, "batches", batches, len(messages))
	trail, err := p.Voids(t.Context(), "acme", "", 10)
	if err != nil || len(trail) != 2 || trail[0].Events != 0 || trail[1].Events != 4 {
		t.Errorf("the trail is %+v, %v", trail, err)
	}
	older, err := p.Voids(t.Context(), "", "overlapping", 10)
	if err != nil || len(older) != 1 || older[0].ID != "first" {
		t.Errorf("the second page is %+v, %v", older, err)
	}
	expect.Contains(t, "the cause", scalar[string](t, p.Ledger, "SELECT cause FROM unreadable_messages FINAL"), "version 2")

	ctx := clickhouse.Context(t.Context(), clickhouse.WithSettings(clickhouse.Settings{"force_optimize_projection_name": "digests"}))
	expect.NoError(t, p.conn.Exec(t.Context(), "INSERT INTO outside_rows (time, batch, digest) SELECT 0, number, cityHash64(number) FROM numbers(50000)"))
	expect.NoError(t, p.find(ctx, []uint64{1}, func(digest) {}))
	expect.NoError(t, p.conn.Exec(ctx, render("time of digest", nil), clickhouse.Named("head", 1), clickhouse.Named("rest", 1)))
	steps := scalar[string](t, p.Ledger, "SELECT toString(groupArray(explain)) FROM (EXPLAIN PIPELINE "+render("all digests", nil)+")")
	expect.Contains(t, "how all digests are read", steps, "InOrder")
	ctx = clickhouse.Context(t.Context(), clickhouse.WithSettings(clickhouse.Settings{"max_rows_to_read": 10_000}))
	round := params{}.with(map[string]any{"boot": 0, "first": 49_990, "last": 50_010})
	expect.NoError(t, p.eachDigest(ctx, "digests of messages", round, func(digest) {}))
}

func TestChargesThatDoNotFitOneBatchAllArrive(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	var all tally
	limit := &meter.Limit{Kind: meter.Month, Max: 10}
	for i := range 2 * 30_000 {
		all.add([]meter.Charge{{Counter: meter.CounterID(1 + i/2), Limit: limit, Amount: 1, Expiry: 1}})
	}
	waits := all.publish(p.bus, 7, 1)
	expect.NoError(t, awaitAll(t.Context(), waits))
	if sum, batches := p.charged(7); sum != 60_000 || batches != 1 || len(waits) < 2 {
		t.Errorf("%d charged in %d parts, of which %d have the stream's boot", sum, len(waits), batches)
	}
}

// stocked returns a ledger with one request and one job in each of January and March 2024, rolled up.
func stocked(t *testing.T) (pipeline, map[string]*policy.Meter) {
	p := newPipeline(t)
	p.start(1)
	for i, when := range []time.Time{at("2024-01-10T12:05:00Z"), at("2024-03-10T12:05:00Z")} {
		p.send(job(when.String(), "0.5", when))
		put(t, p.Ledger, events.Batch{Boot: 1, Seq: uint64(i), Events: []events.Event{{Time: when.UnixNano(), Account: "acme", Billed: true, CU: 3}}})
	}
	p.settle()
	return p, map[string]*policy.Meter{"tokens": testMeters["tokens"]}
}

func TestExpiredMonthsAnswerFromFrozenRollupsOrNotAtAll(t *testing.T) {
	t.Parallel()
	p, meters := stocked(t)
	from, to := at("2024-01-01T00:00:00Z"), at("2024-02-01T00:00:00Z")
	before, err := p.Fingerprint(t.Context(), from, to)
	expect.NoError(t, err)
	raw := "SELECT (SELECT count() FROM event_rows) + (SELECT count() FROM outside_rows) + 0"
	expect.NoError(t, p.Expire(t.Context(), at("2024-03-20T00:00:00Z"), meters))
	expect.Equal(t, "raw rows just after the freeze", *scalar[*uint64](t, p.Ledger, raw), 4)
	for _, v := range []Void{
		{Source: "s", Event: at("2024-01-10T12:05:00Z").String()},
		{Account: "acme", From: to.Add(-1), To: lastTime},
		{Source: "s", Event: at("2024-03-10T12:05:00Z").String(), Oldest: at("2024-03-20T00:00:00Z")},
	} {
		if _, _, err := p.SendVoid(t.Context(), p.bus, v); !errors.Is(err, ErrVoidExpired) {
			t.Errorf("%+v gave %v", v, err)
		}
	}
	expect.NoError(t, p.conn.Exec(t.Context(), "INSERT INTO seals SELECT * REPLACE (sealed - 3600 AS sealed) FROM seals"))
	expect.NoError(t, p.Expire(t.Context(), at("2024-03-20T00:00:00Z"), meters))
	expect.Equal(t, "raw rows", *scalar[*uint64](t, p.Ledger, raw), 2)

	expect.NoError(t, p.Rebuild(t.Context(), meters))
	if found, err := p.Verify(t.Context(), meters); err != nil || len(found) > 0 {
		t.Errorf("Verify gave %v, %v", found, err)
	}
	expect.Equal(t, "tokens", p.total("tokens"), "1")
	expect.Equal(t, "cu", p.total(CU), "6")
	after, err := p.Fingerprint(t.Context(), from, to)
	if expect.NoError(t, err); after != before || after == 0 {
		t.Errorf("the fingerprint went from %d to %d", before, after)
	}
	for _, c := range []struct {
		q     Query
		cause string
	}{
		{Query{Meter: CU, Window: Hour, From: from}, ""},
		{Query{Meter: "tokens", From: at("2024-01-10T12:00:00Z")}, ""},
		{Query{Meter: "kinds", From: to}, ""},
		{Query{Meter: CU, From: at("2024-01-10T12:01:00Z")}, "January 2024 have expired"},
		{Query{Meter: LatencyP50, From: from}, "January 2024 have expired"},
		{Query{Meter: "kinds", From: from}, "before this meter was defined"},
	} {
		c.q.Meters, c.q.To = testMeters, at("2024-04-01T00:00:00Z")
		rows, err := p.Usage(t.Context(), c.q)
		_, refused := errors.AsType[*QueryError](err)
		if c.cause == "" && (err != nil || rows[0].Value.IsZero()) || c.cause != "" && (!refused || !strings.Contains(err.Error(), c.cause)) {
			t.Errorf("%+v gave %v, %v", c.q, rows, err)
		}
	}
}

func TestRetentionOutlastsEveryOpenPeriod(t *testing.T) {
	expect.Equal(t, "the default", Retention(0, nil), DefaultRetention)
	if got := Retention(time.Hour, &policy.Policy{CloseAfter: 90 * 24 * time.Hour}); got < 152*24*time.Hour {
		t.Errorf("got %s", got)
	}
}

func TestVerifyNamesWhatRebuildRepairs(t *testing.T) {
	t.Parallel()
	p, meters := stocked(t)
	expect.NoError(t, p.RollUp(t.Context(), meters["tokens"]))
	for _, damage := range []string{
		"INSERT INTO usage_quarters SELECT * REPLACE (cu + 100 AS cu, version + 1000000 AS version) FROM usage_quarters ORDER BY start LIMIT 1",
		"INSERT INTO account_days (start, account, cu, events, version) SELECT '2024-02-02 00:00:00', 'ghost', 7, 1, 1",
		"INSERT INTO meter_days SELECT * REPLACE (amount * 3 AS amount, version + 5 AS version) FROM meter_days WHERE meter != 'types'",
		"ALTER TABLE usage_days DROP PARTITION 202403",
	} {
		expect.NoError(t, p.conn.Exec(t.Context(), damage))
	}
	found, err := p.Verify(t.Context(), meters)
	expect.NoError(t, err)
	want := []string{
		"cu=3 events=1, and the rollup has requests=1 refused=0 cu=103 events=1",
		"usage_days at 2024-03-10T00:00:00Z", "('ghost',''): the raw events give nothing",
		"amount=1.5", "tokens in meter_days at 2024-03-10",
	}
	if len(found) != len(want) {
		t.Fatalf("found %v", found)
	}
	for i, d := range found {
		expect.Contains(t, "a difference", d.String(), want[i])
	}

	rebuilt := make(chan error)
	go func() { rebuilt <- p.Rebuild(t.Context(), meters) }()
	for seq := range uint64(3) {
		put(t, p.Ledger, events.Batch{Boot: 2, Seq: seq, Events: []events.Event{{Time: at("2024-01-10T12:06:00Z").UnixNano(), Account: "acme", Billed: true, CU: 1}}})
		expect.NoError(t, p.RollUp(t.Context()))
	}
	expect.NoError(t, <-rebuilt)
	expect.NoError(t, p.RollUp(t.Context()))
	if found, err := p.Verify(t.Context(), meters); err != nil || len(found) > 0 {
		t.Errorf("after Rebuild, Verify gave %v, %v", found, err)
	}
	expect.Equal(t, "cu", p.total(CU), "9")
	expect.Equal(t, "tokens", p.total("tokens"), "1")
}
