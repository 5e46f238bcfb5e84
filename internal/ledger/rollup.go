package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// rollupRows is about how many raw rows one statement covers, unless a single bucket has more. It is small enough
// for the result to be one part, which overlaps few others and so is quick to read.
const rollupRows = 250_000

// rollupSettings keep a rollup of any size to one core and a share of the embedded engine's memory.
var rollupSettings = clickhouse.Settings{
	"max_threads":                        1,
	"max_bytes_before_external_group_by": 256 << 20,
	"min_insert_block_size_bytes":        64 << 20,
}

// RollUp recomputes the rollups of every dirty bucket that has ended. A Writer does that by itself, a little later.
// No answer depends on it, only the speed.
func (l *Ledger) RollUp(ctx context.Context) error {
	return l.rollUp(ctx, func(bucket) bool { return true })
}

// patience is how many passes a bucket that keeps changing is left dirty.
const patience = 20

// settledRollUps returns a pass of RollUp to be run again and again. It leaves a quarter hour until it has not changed
// since the pass before, so that a backlog that is still arriving is not recomputed at every pass.
func (l *Ledger) settledRollUps() func(context.Context) error {
	type sighting struct {
		fingerprint uint64
		passes      int
	}
	var waiting map[uint32]sighting
	return func(ctx context.Context) error {
		before := waiting
		waiting = map[uint32]sighting{}
		return l.rollUp(ctx, func(b bucket) bool {
			last, seen := before[b.start]
			if seen && last.fingerprint == b.fingerprint || last.passes >= patience {
				return true
			}
			waiting[b.start] = sighting{b.fingerprint, last.passes + 1}
			return false
		})
	}
}

// rollUp recomputes the dirty buckets that have ended and that are due.
func (l *Ledger) rollUp(ctx context.Context, due func(bucket) bool) error {
	now := time.Now()
	days, err := l.days(ctx, firstTime, now)
	if err != nil {
		return fmt.Errorf("roll up: %w", err)
	}
	var quarters, wholeDays []bucket
	for _, day := range days {
		// A day is made from its quarters' rollups, so it waits for the last of them.
		whole := !day.end().After(now)
		for _, quarter := range day.quarters {
			switch {
			case quarter.clean:
			case !quarter.end().After(now) && due(quarter):
				quarters = append(quarters, quarter)
			default:
				whole = false
			}
		}
		if whole && !day.clean {
			wholeDays = append(wholeDays, day)
		}
	}
	if err := l.recompute(ctx, quarters, rollQuarters); err != nil {
		return fmt.Errorf("roll up quarter hours: %w", err)
	}
	if err := l.recompute(ctx, wholeDays, rollDays); err != nil {
		return fmt.Errorf("roll up days: %w", err)
	}
	return nil
}

var (
	rollQuarters = []string{render("roll_quarters.sql", []string{measures[Requests].event, measures[Refused].event, measures[CU].event})}
	rollDays     = []string{render("roll_days.sql", nil), render("roll_accounts.sql", nil)}
)

// recompute runs a rollup's statements over the buckets, then seals them. Each fingerprint was read before the
// statements ran, so a row that lands at any later moment leaves its bucket dirty.
func (l *Ledger) recompute(ctx context.Context, buckets []bucket, statements []string) error {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(rollupSettings))
	for len(buckets) > 0 {
		starts := []uint32{buckets[0].start}
		rows := buckets[0].rows
		for _, b := range buckets[1:] {
			if rows += b.rows; rows > rollupRows {
				break
			}
			starts = append(starts, b.start)
		}
		for _, statement := range statements {
			if err := l.conn.Exec(ctx, statement, clickhouse.Named("starts", starts)); err != nil {
				return err
			}
		}
		if err := l.seal(ctx, buckets[:len(starts)]); err != nil {
			return err
		}
		buckets = buckets[len(starts):]
	}
	return nil
}

func (l *Ledger) seal(ctx context.Context, buckets []bucket) error {
	insert, err := l.conn.PrepareBatch(ctx, "INSERT INTO seals (rollup, start, fingerprint)")
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, b := range buckets {
		if err := insert.Append(b.rollup, time.Unix(int64(b.start), 0), b.fingerprint); err != nil {
			return err
		}
	}
	return insert.Send()
}
