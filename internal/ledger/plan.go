package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A plan lists the buckets to read from each level, by their starts. No instant is in two of them.
type plan struct {
	raw, quarters, days []uint32
	// quarterDays are the days that quarters lie in, which lead the rollup's sort key.
	quarterDays []uint32
}

// newPlan reads each bucket from the coarsest rollup in which it is clean and which no bound cuts, or with rawOnly from
// raw events. It fails if that takes events that have expired.
func newPlan(days []bucket, bounds []time.Time, rawOnly bool) (plan, error) {
	// rolled reports whether a bucket's rollup serves, which it does only within one window.
	rolled := func(b bucket) bool {
		next, exact := slices.BinarySearchFunc(bounds, b.begin(), time.Time.Compare)
		if exact {
			next++
		}
		return b.clean && !rawOnly && next > 0 && next < len(bounds) && !b.end().After(bounds[next])
	}
	var p plan
	for _, day := range days {
		if day.level == monthLevel {
			return p, badQuery("the raw events of %s expired before this meter was defined as it is: start the range at %s or later",
				day.begin().Format("January 2006"), days[len(days)-1].end().Format(time.RFC3339))
		}
		if rolled(day) {
			p.days = append(p.days, day.start)
			continue
		}
		before := len(p.quarters)
		for _, quarter := range day.quarters {
			switch {
			case rolled(quarter):
				p.quarters = append(p.quarters, quarter.start)
			case !quarter.overlaps(bounds[0], bounds[len(bounds)-1]):
			case quarter.frozen:
				return p, badQuery("the raw events of %s have expired, and the query needs them: what is left is totals by quarter "+
					"hour, without latencies, and for a meter of the policy by account and its group_by", day.begin().Format("January 2006"))
			default:
				p.raw = append(p.raw, quarter.start)
			}
		}
		if len(p.quarters) > before {
			p.quarterDays = append(p.quarterDays, day.start)
		}
	}
	return p, nil
}

// A selection holds the values of usage.sql. Every string in it is SQL from this package.
type selection struct {
	reading
	Scope              string
	Groups, Conditions []string
	Sources            []source
	Top                int
	Windowed           bool
	// After is a window's start and an array of groups, or empty.
	After string

	params   params
	dayTable table
}

// A source is a rollup's table, or the facts if its Level is "raw".
type source struct {
	Level level
	From  string
}

func newSelection(q Query, read reading) selection {
	r := read.rollup
	s := selection{
		reading: read, Scope: r.Scope, Conditions: []string{read.condition}, Top: q.Top, Windowed: q.Window != None,
		params: r.params, dayTable: r.days[len(r.days)-1],
	}
	if read.PerShadow {
		s.dayTable = r.days[0]
	}
	column := func(name string) string {
		d := read.dimensions[name]
		if s.rawOnly = s.rawOnly || d.rawOnly; !slices.Contains(s.dayTable.Keys, d.sql) {
			s.dayTable = r.days[0]
		}
		return d.sql
	}
	if q.Account != "" {
		s.Conditions = append(s.Conditions, "account IN "+s.params.list(q.Account))
	}
	for _, name := range slices.Sorted(maps.Keys(q.Filters)) {
		s.Conditions = append(s.Conditions, column(name)+" IN "+s.params.list(q.Filters[name]...))
	}
	for _, name := range q.GroupBy {
		s.Groups = append(s.Groups, column(name))
	}
	if q.After != nil {
		group := []string{""} // so that the array has a type with no GroupBy too
		for _, name := range q.GroupBy {
			group = append(group, q.After.Group[name])
		}
		s.After = fmt.Sprintf("(%d, %s)", seconds(q.After.Start), s.params.list(group...))
	}
	return s
}

// statement returns the SQL that answers q, and its parameters. It returns no SQL if there is nothing to read.
func (s selection) statement(q Query, p plan, windows []uint32) (string, []any) {
	if len(p.days) > 0 {
		s.Sources = append(s.Sources, source{dayLevel, s.dayTable.Name})
	}
	if len(p.quarters) > 0 {
		s.Sources = append(s.Sources, source{quarterLevel, s.rollup.Quarters.Name})
	}
	if len(p.raw) > 0 {
		s.Sources = append(s.Sources, source{"raw", s.rollup.Facts})
	}
	limit := min(cmp.Or(q.Limit, MaxRows+1), MaxRows+1)
	if q.Top > 0 && !s.Windowed {
		limit = min(limit, q.Top)
	}
	if len(s.Sources) == 0 {
		return "", nil
	}
	return render("usage.sql", s), s.params.with(map[string]any{
		"from": clamp(q.From).UnixNano(), "to": clamp(q.To).UnixNano(), "raw": p.raw, "days": p.days,
		"quarters": p.quarters, "quarter_days": p.quarterDays, "windows": windows, "limit": limit,
	})
}
