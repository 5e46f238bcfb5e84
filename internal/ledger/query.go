package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/policy"
)

// The limits of one query. Past any of them it fails with a QueryError.
const (
	MaxRows    = 100_000
	MaxWindows = 50_000
	// maxFilterBytes bounds the text of all filters together.
	maxFilterBytes = 64 << 10
)

// A Query asks for one meter's usage.
type Query struct {
	// Meter is the meter's name. One that is not built in must be a key of Meters.
	Meter string
	// Meters are the policy's own: pass policy.Policy.Meters.
	Meters map[string]*policy.Meter
	// Account, if not empty, leaves out every other account.
	Account string
	// From and To bound the events' times, as [From, To). They may be any instants.
	From, To time.Time
	Window   Window
	// Zone is the zone that windows follow and that rows are given in. The default is UTC.
	Zone *time.Location
	// GroupBy names dimensions. Every meter has account. A meter of requests has key, plan, route, method, call, status
	// and limit, and a meter of the policy has the fields of its group_by.
	GroupBy []string
	// Filters keeps the events that have, for each dimension named, one of the values given.
	Filters map[string][]string
	// Top, if not 0, keeps that many groups: those with the highest values over the whole range.
	Top int
	// After, if not nil, leaves out the rows up to that Start and Group, and Limit, if not 0, ends the answer after that many.
	// Neither goes with Top, whose order moves as events arrive.
	After *Row
	Limit int
}

// A Row is one group's usage in one window.
type Row struct {
	// Start and End bound the window, cut to the query's range.
	Start, End time.Time
	// Group has a value for each dimension of GroupBy. It is never nil.
	Group map[string]string
	Value decimal.Decimal
}

// A QueryError says what is wrong with a query, in words for the person who asked.
type QueryError struct {
	Cause string
}

func (e *QueryError) Error() string { return e.Cause }

func badQuery(format string, args ...any) error {
	return &QueryError{Cause: fmt.Sprintf(format, args...)}
}

func (q Query) check(read reading) error {
	if read.rollup == nil {
		return badQuery("unknown meter %q: the meters are %s", q.Meter, strings.Join(MeterNames(q.Meters), ", "))
	}
	if q.Top < 0 || q.Limit < 0 {
		return badQuery("top and the limit cannot be negative")
	}
	if q.Top > 0 && (q.After != nil || q.Limit > 0) {
		return badQuery("top gives one page, since ranks move as events arrive: leave out limit and after")
	}
	if q.Top > 0 && len(q.GroupBy) == 0 {
		return badQuery("top needs a group_by, to say what is ranked")
	}
	if !q.From.Before(q.To) {
		return badQuery("from (%s) must be before to (%s)", q.From.Format(time.RFC3339Nano), q.To.Format(time.RFC3339Nano))
	}
	if !slices.Contains([]Window{None, Minute, Hour, Day, Month}, q.Window) {
		return badQuery("unknown window %q: the windows are minute, hour, day and month", q.Window)
	}
	for i, name := range q.GroupBy {
		if _, ok := read.dimensions[name]; !ok {
			return badQuery("cannot group by %q: the dimensions are %s", name, q.dimensions())
		}
		if slices.Contains(q.GroupBy[:i], name) {
			return badQuery("group_by names %q twice", name)
		}
	}
	return q.checkFilters(read)
}

func (q Query) checkFilters(read reading) error {
	size := len(q.Account)
	for name, values := range q.Filters {
		if _, ok := read.dimensions[name]; !ok {
			return badQuery("cannot filter by %q: the dimensions are %s", name, q.dimensions())
		}
		if len(values) == 0 {
			return badQuery("the filter on %s has no value", name)
		}
		for _, value := range values {
			if size += len(value) + 1; read.dimensions[name].sql == requestDimensions["status"].sql && !isStatus(value) {
				return badQuery("the status %q is not a number such as 429", value)
			}
		}
	}
	if size > maxFilterBytes {
		return badQuery("the filters hold %d bytes, and the most is %d", size, maxFilterBytes)
	}
	return nil
}

func (q Query) dimensions() string { return strings.Join(Dimensions(q.Meter, q.Meters), ", ") }

func isStatus(text string) bool {
	n, err := strconv.ParseUint(text, 10, 16)
	return err == nil && strconv.FormatUint(n, 10) == text
}
