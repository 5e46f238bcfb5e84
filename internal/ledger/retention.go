package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// DefaultRetention is how long raw events are kept.
	DefaultRetention = 400 * 24 * time.Hour
	// LeastRetention is longer than any billing period, even one that a new anchor stretches.
	LeastRetention = 64 * 24 * time.Hour
	// dropDelay is how long frozen events are left for queries that were planned before the freeze.
	dropDelay = 10 * time.Minute
)

// Retention returns how long raw events are kept: as long as wanted, which is DefaultRetention if 0, and at least until
// every period that they could be in has closed. The policy may be nil.
func Retention(wanted time.Duration, p *policy.Policy) time.Duration {
	if wanted == 0 {
		wanted = DefaultRetention
	}
	if p == nil {
		return max(wanted, LeastRetention)
	}
	return max(wanted, LeastRetention+p.CloseAfter)
}

// Unfrozen returns the end of the last frozen month, or the start of 1970. Only from then on can a late event or a void
// change an answer, and only from then on are raw events sure to be there.
func (l *Ledger) Unfrozen(ctx context.Context) (since time.Time, err error) {
	err = l.conn.QueryRow(ctx, "SELECT max(addMonths(start, 1)) FROM seals WHERE level = 'month'").Scan(&since)
	return since.UTC(), err
}

// Expire freezes the rollups in each UTC month that ended by the time given, and on a later call drops that month's raw
// events. Of the policy's meters only those given can still answer there.
func (l *Ledger) Expire(ctx context.Context, before time.Time, meters map[string]*policy.Meter) error {
	for _, own := range rollups(nil) {
		if err := l.freeze(ctx, own, time.Unix(int64(monthOf(seconds(before))), 0), meters); err != nil {
			return fmt.Errorf("freeze the rollups of %s: %w", own.Raw.View, err)
		}
		if err := l.dropFrozen(ctx, own.Raw); err != nil {
			return fmt.Errorf("drop expired %s: %w", own.Raw.View, err)
		}
	}
	return nil
}

// freeze seals the months before end, for every rollup of a raw table in one atomic insert.
func (l *Ledger) freeze(ctx context.Context, own *rollup, end time.Time, meters map[string]*policy.Meter) error {
	days, err := l.liveDays(ctx, own, end.Add(-1))
	if err != nil || len(days) == 0 {
		return err
	}
	var months []bucket
	for _, r := range rollups(meters) {
		if r.Raw != own.Raw {
			continue
		}
		if err := l.rollUp(ctx, r, func(b bucket) bool { return b.begin().Before(end) }); err != nil {
			return err
		}
		for _, day := range days {
			months = append(months, bucket{seal: seal{rollup: r.Name, level: monthLevel, start: monthOf(day.start)}})
		}
	}
	// If events landed meanwhile the rollups may not agree, so the next call tries again.
	after, err := l.liveDays(ctx, own, end.Add(-1))
	if err != nil || fingerprint(after) != fingerprint(days) {
		return err
	}
	return l.seal(ctx, months)
}

func fingerprint(buckets []bucket) (sum uint64) {
	for _, b := range buckets {
		sum += b.fingerprint
	}
	return sum
}

func (l *Ledger) dropFrozen(ctx context.Context, raw rawTable) error {
	var month uint32
	var rows uint64
	held := map[uint32]uint64{}
	err := l.each(ctx, render("expired.sql", raw), params{}.with(map[string]any{"delay": int(dropDelay.Seconds())}), []any{&month, &rows},
		func() error { held[month] = rows; return nil })
	if err != nil {
		return err
	}
	for month, rows := range held {
		if err := l.conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP PARTITION %d", raw.Table, month)); err != nil {
			return err
		}
		l.log.Warn().Str("table", raw.Table).Uint32("month", month).Uint64("rows", rows).
			Msg("dropped raw events that are past retention; their month's rollups are frozen")
	}
	return nil
}
