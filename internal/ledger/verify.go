package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/pkg/policy"
)

// MaxDifferences is how many differences Verify names for each table of a rollup.
const MaxDifferences = 1000

// A Difference is a row of a rollup that is not what the raw events give.
type Difference struct {
	// Meter is the policy's meter, Requests for all the built-in meters of requests, or OutsideEvents.
	Meter string
	Table string
	// Start is that of the quarter hour or day, and Row gives the rest of the row's key.
	Start        time.Time
	Account, Row string
	// Raw and Rollup list each side's values, and are empty if that side has no usage.
	Raw, Rollup string
}

func (d Difference) String() string {
	return fmt.Sprintf("%s in %s at %s, %s: the raw events give %s, and the rollup has %s",
		d.Meter, d.Table, d.Start.Format(time.RFC3339), d.Row, cmp.Or(d.Raw, "nothing"), cmp.Or(d.Rollup, "nothing"))
}

// Verify compares raw events with the rollups of the built-in meters and of those given. It leaves out frozen buckets,
// and those that are dirty or change meanwhile, since queries read them from raw events.
func (l *Ledger) Verify(ctx context.Context, meters map[string]*policy.Meter) ([]Difference, error) {
	var all []Difference
	for _, r := range rollups(meters) {
		for _, t := range r.tables() {
			found, err := l.verify(ctx, t)
			if err != nil {
				return nil, fmt.Errorf("verify %s in %s: %w", r.label, t.Name, err)
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

func (l *Ledger) verify(ctx context.Context, t table) ([]Difference, error) {
	days, err := l.daysToVerify(ctx, t)
	if err != nil {
		return nil, err
	}
	var found []Difference
	for some := range inLoads(days) {
		if found, err = l.compare(ctx, t, some, found); err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	after, err := l.days(ctx, t.Rollup, firstTime, lastTime)
	was, is := t.buckets(days), t.buckets(after)
	return slices.DeleteFunc(found, func(d Difference) bool { return was[seconds(d.Start)].seal != is[seconds(d.Start)].seal }), err
}

// daysToVerify returns the days that have raw events, and those in which only the table has anything.
func (l *Ledger) daysToVerify(ctx context.Context, t table) ([]bucket, error) {
	var day uint32
	rolled := map[uint32]bool{}
	query := "SELECT DISTINCT toUInt32(toStartOfDay(start)) FROM " + t.Name + " WHERE " + t.Rollup.Scope
	if err := l.each(ctx, query, nil, []any{&day}, func() error { rolled[day] = true; return nil }); err != nil {
		return nil, err
	}
	days, err := l.days(ctx, t.Rollup, firstTime, lastTime)
	for _, b := range days {
		if delete(rolled, b.start); b.frozen {
			maps.DeleteFunc(rolled, func(start uint32, _ bool) bool { return monthOf(start) == monthOf(b.start) })
		}
	}
	for start := range rolled {
		days = append(days, bucket{seal: seal{start: start}, clean: true})
	}
	slices.SortFunc(days, func(a, b bucket) int { return cmp.Compare(a.start, b.start) })
	return slices.DeleteFunc(days, func(b bucket) bool { return b.frozen }), err
}

// buckets returns those of the table's level that have events, by their starts.
func (t table) buckets(days []bucket) map[uint32]bucket {
	all := map[uint32]bucket{}
	for _, day := range days {
		for _, b := range day.quarters {
			if t.Daily {
				b = day
			}
			all[b.start] = b
		}
	}
	return all
}

// compare appends the differences in some days.
func (l *Ledger) compare(ctx context.Context, t table, days []bucket, found []Difference) ([]Difference, error) {
	var quarters, dirty []uint32
	for start, b := range t.buckets(days) {
		switch {
		case !b.clean:
			dirty = append(dirty, start)
		case t.Daily:
			quarters = append(quarters, starts(b.quarters)...)
		default:
			quarters = append(quarters, start)
		}
	}
	values := t.Rollup.params.with(map[string]any{"days": starts(days), "quarters": quarters, "dirty": dirty, "limit": MaxDifferences - len(found)})
	d := Difference{Meter: t.Rollup.label, Table: t.Name}
	err := l.each(inBackground(ctx), render("verify.sql", t), values, []any{&d.Start, &d.Account, &d.Row, &d.Raw, &d.Rollup}, func() error {
		d.Row = "(" + strings.Join(t.Keys, ",") + ") = " + d.Row
		found = append(found, d)
		return nil
	})
	return found, err
}
