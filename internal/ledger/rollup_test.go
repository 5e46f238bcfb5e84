package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

func dirty(t testing.TB, l *Ledger) (buckets []bucket) {
	t.Helper()
	days, err := l.days(t.Context(), requestRollup, firstTime, lastTime)
	expect.NoError(t, err)
	for _, day := range days {
		buckets = append(append(buckets, day.quarters...), day)
	}
	return slices.DeleteFunc(buckets, func(b bucket) bool { return b.clean })
}

// noon returns batches that all fall in one row of every rollup.
func noon(n int) (batches []events.Batch) {
	for seq := range n {
		e := events.Event{Time: at("2023-10-20T12:00:00Z").UnixNano(), Account: "acme", Billed: true, CU: 1 << seq}
		batches = append(batches, events.Batch{Boot: 1, Seq: uint64(seq), Events: []events.Event{e}})
	}
	return batches
}

// Nothing follows the second insert, as when its writer is killed and the log delivers again much later.
func TestAnInsertThatLandsDuringARecomputationLeavesItsBucketDirty(t *testing.T) {
	t.Parallel()
	l, batches := migrated(t, chdbtest.DSN(t)), noon(2)
	put(t, l, batches[0])
	read := dirty(t, l)
	expect.NoError(t, l.RollUp(t.Context()))
	put(t, l, batches[1])
	expect.NoError(t, l.seal(t.Context(), read))
	if n := len(dirty(t, l)); n != 2 {
		t.Errorf("%d dirty buckets, want the quarter hour and the day", n)
	}
	agreeAtEveryLevel(t, l, batches)
}

func TestAPausedWriterWakesAfterItsReplacement(t *testing.T) {
	t.Parallel()
	l, batches := migrated(t, chdbtest.DSN(t)), noon(2)
	exec := func(statement string) { expect.NoError(t, l.conn.Exec(t.Context(), statement)) }
	tables := []string{"usage_quarters", "usage_days", "account_days"}
	put(t, l, batches[0])
	read := dirty(t, l)
	expect.NoError(t, l.RollUp(t.Context()))
	for _, table := range tables {
		exec("CREATE TABLE in_flight_" + table + " ENGINE = Memory AS SELECT * FROM " + table)
	}

	put(t, l, batches[1])
	expect.NoError(t, l.RollUp(t.Context()))

	for _, table := range tables {
		exec("INSERT INTO " + table + " SELECT * FROM in_flight_" + table)
	}
	if n := len(dirty(t, l)); n != 0 {
		t.Fatalf("%d dirty buckets, so the rollups would not be read", n)
	}
	agreeAtEveryLevel(t, l, batches)

	expect.NoError(t, l.seal(t.Context(), read))
	put(t, l, batches[0])
	for _, table := range append(tables, "seals", "event_rows") {
		agreeAtEveryLevel(t, l, batches)
		exec("OPTIMIZE TABLE " + table + " FINAL")
	}
	expect.NoError(t, l.RollUp(t.Context()))
	agreeAtEveryLevel(t, l, batches)
}

// Merging a repeat away and adding an event leave the number of rows the same.
func TestANewEventCannotHideBehindAMergedRepeat(t *testing.T) {
	t.Parallel()
	l, batches := migrated(t, chdbtest.DSN(t)), noon(2)
	expect.NoError(t, l.conn.Exec(t.Context(), "SYSTEM STOP MERGES event_rows"))
	put(t, l, batches[0])
	put(t, l, batches[0])
	expect.NoError(t, l.RollUp(t.Context()))
	agreeAtEveryLevel(t, l, batches[:1])
	expect.NoError(t, l.conn.Exec(t.Context(), "SYSTEM START MERGES event_rows"))
	expect.NoError(t, l.conn.Exec(t.Context(), "OPTIMIZE TABLE event_rows FINAL"))
	put(t, l, batches[1])
	agreeAtEveryLevel(t, l, batches)
}

func TestARepeatWithinOneInsertCountsOnceAndItsMergeDirtiesNothing(t *testing.T) {
	t.Parallel()
	l, batches := migrated(t, chdbtest.DSN(t)), noon(2)
	put(t, l, batches[0], batches[1], batches[0])
	expect.Equal(t, "rows", scalar[uint64](t, l, "SELECT count() FROM event_rows"), 3)
	agreeAtEveryLevel(t, l, batches)
	expect.NoError(t, l.RollUp(t.Context()))
	expect.NoError(t, l.conn.Exec(t.Context(), "OPTIMIZE TABLE event_rows FINAL"))
	expect.Equal(t, "rows after a merge", scalar[uint64](t, l, "SELECT count() FROM event_rows"), 2)
	expect.Equal(t, "dirty buckets", len(dirty(t, l)), 0)
	agreeAtEveryLevel(t, l, batches)
}

func TestOnlySettledBucketsAreRolledUp(t *testing.T) {
	t.Parallel()
	l, batches := migrated(t, chdbtest.DSN(t)), noon(2)
	pass := l.settledRollUps(NewWriter(l, nil).Meters)
	leaves := func(want int) {
		t.Helper()
		expect.NoError(t, pass(t.Context()))
		if got := len(dirty(t, l)); got != want {
			t.Fatalf("%d dirty buckets, want %d", got, want)
		}
	}
	put(t, l, batches[0], events.Batch{Boot: 2, Events: []events.Event{{Time: time.Now().AddDate(0, 0, 2).UnixNano()}}})
	leaves(4)
	put(t, l, batches[1])
	leaves(4)
	leaves(2) // those that have not ended
}

func TestFingerprintsComeFromTheProjection(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	put(t, l, noon(2)...)
	ctx := clickhouse.Context(t.Context(), clickhouse.WithSettings(clickhouse.Settings{"force_optimize_projection_name": "fingerprints"}))
	if days, err := l.days(ctx, requestRollup, firstTime, lastTime); err != nil || len(days) != 1 || days[0].rows != 2 {
		t.Errorf("got %+v, %v", days, err)
	}
}

func TestEachBucketIsReadFromTheCoarsestLevelThatFits(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	batch := func(seq uint64, times ...string) events.Batch {
		b := events.Batch{Boot: 1, Seq: seq}
		for _, text := range times {
			b.Events = append(b.Events, events.Event{Time: at("2024-01-" + text + ":00Z").UnixNano()})
		}
		return b
	}
	put(t, l, batch(1, "01T09:00", "01T10:10", "01T11:00", "02T05:00", "03T05:00", "03T06:00", "04T00:00"))
	expect.NoError(t, l.RollUp(t.Context()))
	put(t, l, batch(2, "03T06:01"))
	bounds := []time.Time{at("2024-01-01T10:05:00Z"), at("2024-01-04T00:00:00Z")}
	days, err := l.days(t.Context(), requestRollup, bounds[0], bounds[1])
	expect.NoError(t, err)
	p, err := newPlan(days, bounds, false)
	expect.NoError(t, err)
	for _, level := range []struct {
		starts []uint32
		want   []string
	}{
		{p.raw, []string{"01T10:00", "03T06:00"}},
		{p.quarters, []string{"01T11:00", "03T05:00"}},
		{p.days, []string{"02T00:00"}},
	} {
		var got []string
		for _, start := range level.starts {
			got = append(got, time.Unix(int64(start), 0).UTC().Format("02T15:04"))
		}
		if !slices.Equal(got, level.want) {
			t.Errorf("got %v, want %v", got, level.want)
		}
	}
}
