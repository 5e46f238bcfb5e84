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

// Usage answers a query. Rows are in order of time, then of group. Those whose value is 0 are left out, but a query with
// no window and no group always has its one row. A query that is wrong or too large fails with a *QueryError.
func (l *Ledger) Usage(ctx context.Context, q Query) ([]Row, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	bounds, err := q.bounds()
	if err != nil {
		return nil, err
	}
	select {
	case l.queries <- struct{}{}:
		defer func() { <-l.queries }()
	case <-time.After(l.queryTimeout):
		return nil, ErrBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	deadline := time.Now().Add(l.queryTimeout)
	running, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	rows, err := l.usage(running, q, bounds)
	switch code := errorCode(err); {
	case len(rows) > MaxRows:
		return nil, badQuery("the answer has more than %d rows: %s", MaxRows, narrow)
	case err == nil:
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case code == codeMemoryLimit:
		return nil, badQuery("the query needs more memory than one may have: %s", narrow)
	case code == codeTimeout || !time.Now().Before(deadline):
		return nil, badQuery("the query ran for more than %s: %s", l.queryTimeout, narrow)
	default:
		return nil, fmt.Errorf("query the ledger: %w", err)
	}
	if len(rows) == 0 && q.Window == None && len(q.GroupBy) == 0 {
		rows = append(rows, Row{Start: bounds[0], End: bounds[1], Group: map[string]string{}})
	}
	return rows, nil
}

const narrow = "shorten the range, choose a longer window, filter, or group by less"

func (l *Ledger) usage(ctx context.Context, q Query, bounds []time.Time) ([]Row, error) {
	days, err := l.days(ctx, q.From, q.To)
	if err != nil {
		return nil, err
	}
	windows := make([]uint32, len(bounds)-1)
	for i := range windows {
		windows[i] = seconds(bounds[i])
	}
	statement, params := newPlan(days, bounds).statement(q, windows)
	rows := []Row{}
	if statement == "" {
		return rows, nil
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_memory_usage": queryMemory}))
	result, err := l.conn.Query(ctx, statement, params...)
	if err != nil {
		return nil, err
	}
	defer result.Close()

	var start uint32
	var total string
	group := make([]string, len(q.GroupBy))
	targets := []any{&start, &total}
	for i := range group {
		targets = append(targets, &group[i])
	}
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		end := sort.Search(len(windows), func(i int) bool { return windows[i] > start })
		row := Row{Start: bounds[end-1], End: bounds[end], Group: make(map[string]string, len(group))}
		for i, dimension := range q.GroupBy {
			row.Group[dimension] = group[i]
		}
		if row.Value, err = decimal.NewFromString(total); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}
