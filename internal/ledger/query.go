package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/policy"
)

// The built-in meters.
const (
	// Requests counts admitted requests.
	Requests = "requests"
	// Refused counts requests that were over a limit.
	Refused = "refused"
	// CU sums the cost of billed requests.
	CU = "cu"
	// Shadowed counts, for each shadow limit, the requests that it would have refused. Its "limit" is that shadow limit.
	Shadowed = "shadowed"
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
	// GroupBy names dimensions. A built-in meter has account, key, plan, route, method, call, status and limit. A meter of
	// the policy has account and the fields of its group_by.
	GroupBy []string
	// Filters keeps the events that have, for each dimension named, one of the values given.
	Filters map[string][]string
	// Top, if not 0, keeps that many groups: those with the highest values over the whole range.
	Top int
	// Offset skips rows, and Limit, if not 0, ends the answer after that many. Limit is at most MaxRows+1.
	Offset, Limit int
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

// A measure says how to read a built-in meter from an event and from a rollup's row.
type measure struct{ event, rollup string }

var measures = map[string]measure{
	Requests: {event: "toUInt64(outcome = 0)", rollup: "requests"},
	Refused:  {event: "toUInt64(outcome = 1)", rollup: "refused"},
	CU:       {event: "toInt128(if(billed, cu, 0))", rollup: "cu"},
	Shadowed: {event: "toUInt64(1)", rollup: "events"},
}

// dimensions gives each dimension's text, which is read alike from events and rollups.
var dimensions = map[string]string{
	"account": "account",
	"key":     "key",
	"plan":    "plan",
	"route":   "route",
	"method":  "method",
	"call":    "call",
	"status":  "toString(status)",
	"limit":   "limit_name",
}

func names[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

func (q Query) check() error {
	if _, ok := measures[q.Meter]; !ok {
		return badQuery("unknown meter %q: the meters are %s", q.Meter, names(measures))
	}
	if !q.From.Before(q.To) {
		return badQuery("from (%s) must be before to (%s)", q.From.Format(time.RFC3339Nano), q.To.Format(time.RFC3339Nano))
	}
	if !slices.Contains([]Window{None, Minute, Hour, Day, Month}, q.Window) {
		return badQuery("unknown window %q: the windows are minute, hour, day and month", q.Window)
	}
	for i, name := range q.GroupBy {
		if _, ok := dimensions[name]; !ok {
			return badQuery("cannot group by %q: the dimensions are %s", name, names(dimensions))
		}
		if slices.Contains(q.GroupBy[:i], name) {
			return badQuery("group_by names %q twice", name)
		}
	}
	return q.checkFilters()
}

func (q Query) checkFilters() error {
	size := len(q.Account)
	for name, values := range q.Filters {
		if _, ok := dimensions[name]; !ok {
			return badQuery("cannot filter by %q: the dimensions are %s", name, names(dimensions))
		}
		if len(values) == 0 {
			return badQuery("the filter on %s has no value", name)
		}
		for _, value := range values {
			if size += len(value) + 1; name == "status" && !isStatus(value) {
				return badQuery("the status %q is not a number such as 429", value)
			}
		}
	}
	if size > maxFilterBytes {
		return badQuery("the filters hold %d bytes, and the most is %d", size, maxFilterBytes)
	}
	return nil
}

func isStatus(text string) bool {
	n, err := strconv.ParseUint(text, 10, 16)
	return err == nil && strconv.FormatUint(n, 10) == text
}
