package ledger

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/shopspring/decimal"
)

// Together these leave the writer connections and, in the embedded engine, memory.
const (
	maxQueries   = 3
	queryMemory  = 400 << 20
	queryTimeout = 30 * time.Second
)

// ErrBusy says that a query waited too long behind others. Asking again later may succeed.
var ErrBusy = errors.New("the ledger is busy with other queries: try again shortly")

// Usage answers a query. Rows are in order of time, then with Top of falling value, then of group. Counts and sums of 0
// are left out, but a query with no window and no group always has its one row. A query that is wrong or too large, or
// that needs expired events, fails with a *QueryError.
func (l *Ledger) Usage(ctx context.Context, q Query) (rows []Row, err error) {
	read, _ := readingOf(q.Meter, q.Meters)
	if err := q.check(read); err != nil {
		return nil, err
	}
	bounds, err := q.bounds()
	if err != nil {
		return nil, err
	}
	err = l.answer(ctx, func(ctx context.Context) (err error) {
		rows, err = l.usage(ctx, q, newSelection(q, read), bounds)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case len(rows) > MaxRows:
		return nil, badQuery("the answer has more than %d rows: ask for pages, or %s", MaxRows, narrow)
	case len(rows) == 0 && q.Window == None && len(q.GroupBy) == 0 && q.After == nil:
		rows = append(rows, Row{Start: bounds[0], End: bounds[1], Group: map[string]string{}})
	}
	return rows, nil
}

// answer runs a user's query in its turn, and within the limits of time and memory.
func (l *Ledger) answer(ctx context.Context, query func(context.Context) error) error {
	select {
	case l.queries <- struct{}{}:
		defer func() { <-l.queries }()
	case <-time.After(l.queryTimeout):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}

	deadline := time.Now().Add(l.queryTimeout)
	running, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := query(clickhouse.Context(running, clickhouse.WithSettings(clickhouse.Settings{"max_memory_usage": queryMemory})))
	_, refused := errors.AsType[*QueryError](err)
	switch code := errorCode(err); {
	case err == nil || refused:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case code == codeMemoryLimit:
		return badQuery("the query needs more memory than one may have: %s", narrow)
	case code == codeTimeout || !time.Now().Before(deadline):
		return badQuery("the query ran for more than %s: %s", l.queryTimeout, narrow)
	}
	return fmt.Errorf("query the ledger: %w", err)
}

const narrow = "shorten the range, choose a longer window, filter, or group by less"

func (l *Ledger) usage(ctx context.Context, q Query, s selection, bounds []time.Time) ([]Row, error) {
	days, err := l.days(ctx, s.rollup, q.From, q.To)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(days, bounds, s.rawOnly)
	if err != nil {
		return nil, err
	}
	windows := make([]uint32, len(bounds)-1)
	for i := range windows {
		windows[i] = seconds(bounds[i])
	}
	statement, values := s.statement(q, p, occupied(windows, days))
	rows := []Row{}
	if statement == "" {
		return rows, nil
	}

	var start uint32
	var total string
	group := make([]string, len(q.GroupBy))
	targets := []any{&start, &total}
	for i := range group {
		targets = append(targets, &group[i])
	}
	err = l.each(ctx, statement, values, targets, func() (err error) {
		end := sort.Search(len(windows), func(i int) bool { return windows[i] > start })
		row := Row{Start: bounds[end-1], End: bounds[end], Group: make(map[string]string, len(group))}
		for i, dimension := range q.GroupBy {
			row.Group[dimension] = group[i]
		}
		row.Value, err = decimal.NewFromString(total)
		rows = append(rows, row)
		return err
	})
	return rows, err
}

// occupied returns the starts of the windows that touch a quarter hour with events. ClickHouse is slow to parse the rest.
func occupied(windows []uint32, days []bucket) (kept []uint32) {
	next := 0
	for _, day := range days {
		for _, quarter := range day.quarters {
			for ; next < len(windows) && windows[next] < quarter.start+quarterSeconds; next++ {
				if next+1 == len(windows) || windows[next+1] > quarter.start {
					kept = append(kept, windows[next])
				}
			}
		}
	}
	return kept
}
