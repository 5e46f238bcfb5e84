package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/weirmeter/weir/pkg/policy"
)

// rollupRows is about how many raw rows one statement covers, unless a single bucket has more. It is small enough
// for the result to be one part, which overlaps few others and so is quick to read.
const rollupRows = 250_000

// inBackground keeps a statement of any size to one core and a share of the embedded engine's memory.
func inBackground(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"max_threads":                        1,
		"max_bytes_before_external_group_by": 256 << 20,
		"min_insert_block_size_bytes":        64 << 20,
	}))
}

// RollUp recomputes every dirty bucket that has ended, for the built-in meters and those given. A Writer does that by
// itself, a little later. No answer depends on it, only the speed.
func (l *Ledger) RollUp(ctx context.Context, meters ...*policy.Meter) error {
	named := map[string]*policy.Meter{}
	for _, m := range meters {
		named[m.Name] = m
	}
	return l.rollUpAll(ctx, named, func(bucket) bool { return true })
}

// patience is how many passes a bucket that keeps changing is left dirty.
const patience = 20

// settledRollUps returns a pass of RollUp to be run again and again. It leaves a quarter hour until it has not changed
// since the pass before, so that a backlog that is still arriving is not recomputed at every pass.
func (l *Ledger) settledRollUps(meters func() map[string]*policy.Meter) func(context.Context) error {
	type place struct {
		rollup string
		start  uint32
	}
	type sighting struct {
		fingerprint uint64
		passes      int
	}
	var waiting map[place]sighting
	return func(ctx context.Context) error {
		before := waiting
		waiting = map[place]sighting{}
		return l.rollUpAll(ctx, meters(), func(b bucket) bool {
			last, seen := before[place{b.rollup, b.start}]
			if seen && last.fingerprint == b.fingerprint || last.passes >= patience {
				return true
			}
			waiting[place{b.rollup, b.start}] = sighting{b.fingerprint, last.passes + 1}
			return false
		})
	}
}

func (l *Ledger) rollUpAll(ctx context.Context, meters map[string]*policy.Meter, due func(bucket) bool) (failures error) {
	for _, r := range rollups(meters) {
		if err := l.rollUp(ctx, r, due); err != nil {
			failures = errors.Join(failures, fmt.Errorf("roll up %s: %w", r.label, err))
		}
	}
	return failures
}

// rollUp recomputes the dirty buckets that have ended and that are due.
func (l *Ledger) rollUp(ctx context.Context, r *rollup, due func(bucket) bool) error {
	now := time.Now()
	days, err := l.liveDays(ctx, r, now)
	if err != nil {
		return err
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
	if err := l.refresh(ctx, quarters, r.Quarters); err != nil {
		return err
	}
	return l.refresh(ctx, wholeDays, r.days...)
}

// refresh recomputes buckets, then seals them. Each fingerprint was read before, so a row that lands at any later moment
// leaves its bucket dirty.
func (l *Ledger) refresh(ctx context.Context, buckets []bucket, tables ...table) error {
	for some := range inLoads(buckets) {
		if err := l.recompute(ctx, some, tables); err != nil {
			return err
		}
		if err := l.seal(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// inLoads splits buckets into runs of about rollupRows.
func inLoads(buckets []bucket) iter.Seq[[]bucket] {
	return func(yield func([]bucket) bool) {
		for len(buckets) > 0 {
			n, rows := 1, buckets[0].rows
			for ; n < len(buckets) && rows+buckets[n].rows <= rollupRows; n++ {
				rows += buckets[n].rows
			}
			if !yield(buckets[:n]) {
				return
			}
			buckets = buckets[n:]
		}
	}
}

func starts(buckets []bucket) []uint32 {
	all := make([]uint32, len(buckets))
	for i, b := range buckets {
		all[i] = b.start
	}
	return all
}

func (l *Ledger) recompute(ctx context.Context, buckets []bucket, tables []table) error {
	generation, err := l.generation(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		values := t.Rollup.params.with(map[string]any{"starts": starts(buckets), "generation": generation})
		if err := l.conn.Exec(inBackground(ctx), render("roll.sql", t), values...); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) generation(ctx context.Context) (generation uint64, err error) {
	err = l.conn.QueryRow(ctx, "SELECT max(generation) FROM generations").Scan(&generation)
	return generation, err
}

func (l *Ledger) seal(ctx context.Context, buckets []bucket) error {
	return l.insertRows(ctx, "INSERT INTO seals (rollup, level, start, fingerprint)", func(insert driver.Batch) error {
		for _, b := range buckets {
			if err := insert.Append(b.rollup, string(b.level), b.begin(), b.fingerprint); err != nil {
				return err
			}
		}
		return nil
	})
}
