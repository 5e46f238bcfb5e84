package ledger

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// A plan lists the buckets to read from each level, by their starts. No instant is in two of them.
type plan struct {
	raw, quarters, days []uint32
	// quarterDays are the days that quarters lie in, which lead the rollup's sort key.
	quarterDays []uint32
}

// newPlan reads each bucket from the coarsest rollup in which it is clean and which no bound cuts.
func newPlan(days []bucket, bounds []time.Time) plan {
	// place reports whether a bucket overlaps the range at all, and whether it lies within one window.
	place := func(b bucket) (overlaps, whole bool) {
		next, exact := slices.BinarySearchFunc(bounds, time.Unix(int64(b.start), 0), time.Time.Compare)
		if exact {
			next++
		}
		if next == len(bounds) {
			return false, false
		}
		return b.end().After(bounds[0]), next > 0 && !b.end().After(bounds[next])
	}
	var p plan
	for _, day := range days {
		if _, whole := place(day); whole && day.clean {
			p.days = append(p.days, day.start)
			continue
		}
		before := len(p.quarters)
		for _, quarter := range day.quarters {
			if overlaps, whole := place(quarter); whole && quarter.clean {
				p.quarters = append(p.quarters, quarter.start)
			} else if overlaps {
				p.raw = append(p.raw, quarter.start)
			}
		}
		if len(p.quarters) > before {
			p.quarterDays = append(p.quarterDays, day.start)
		}
	}
	return p
}

// A source is one table's part of usage.sql. Every string in it is SQL from this package.
type source struct {
	From, Time, Amount string
	Groups, Filters    []string
	PerShadow          bool
}

// statement returns the SQL that answers q, and its parameters. It returns no SQL if there is nothing to read.
func (p plan) statement(q Query, windows []uint32) (string, []any) {
	base := source{Time: "start", Amount: measures[q.Meter].rollup, PerShadow: q.Meter == Shadowed}
	dayTable := "account_days FINAL"
	if base.PerShadow {
		dayTable = "usage_days FINAL"
	}
	column := func(dimension string) string {
		if dimension != "account" && dimension != "plan" {
			dayTable = "usage_days FINAL"
		}
		if dimension == "limit" && base.PerShadow {
			return "shadow_name"
		}
		return dimensions[dimension]
	}
	params := []any{
		clickhouse.Named("from", clamp(q.From).UnixNano()), clickhouse.Named("to", clamp(q.To).UnixNano()),
		clickhouse.Named("raw", p.raw), clickhouse.Named("days", p.days),
		clickhouse.Named("quarters", p.quarters), clickhouse.Named("quarter_days", p.quarterDays),
		clickhouse.Named("windows", windows), clickhouse.Named("limit", MaxRows+1),
	}
	filter := func(dimension string, values []string) {
		params = append(params, clickhouse.Named("filter"+strconv.Itoa(len(base.Filters)), values))
		base.Filters = append(base.Filters, column(dimension))
	}
	if q.Account != "" {
		filter("account", []string{q.Account})
	}
	for _, dimension := range slices.Sorted(maps.Keys(q.Filters)) {
		filter(dimension, q.Filters[dimension])
	}
	for _, dimension := range q.GroupBy {
		base.Groups = append(base.Groups, column(dimension))
	}

	var sources []source
	if len(p.days) > 0 {
		base.From = dayTable
		sources = append(sources, base)
	}
	if len(p.quarters) > 0 {
		base.From = "usage_quarters FINAL"
		sources = append(sources, base)
	}
	if len(p.raw) > 0 {
		base.From, base.Time, base.Amount = "events", "time", measures[q.Meter].event
		sources = append(sources, base)
	}
	if len(sources) == 0 {
		return "", nil
	}
	return render("usage.sql", sources), params
}
