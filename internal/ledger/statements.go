package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// A StatementPlace orders closed statements. Closings count from 1, as do the positions in one.
type StatementPlace struct {
	Closing  uint64
	Position uint32
}

// A StoredStatement is a closed statement. The ledger does not read its Body.
type StoredStatement struct {
	Account    string
	Start, End time.Time
	// FromEvents says that the account was not registered.
	FromEvents bool
	StatementPlace
	Body string
}

// PutStatements stores one closing, all of it or none. Storing it again changes nothing.
func (l *Ledger) PutStatements(ctx context.Context, all []StoredStatement) error {
	return l.insertRows(ctx, "INSERT INTO statements", func(insert driver.Batch) error {
		for _, s := range all {
			if err := insert.Append(s.Account, s.Start, s.End, s.FromEvents, s.Closing, s.Position, s.Body); err != nil {
				return fmt.Errorf("store statements: %w", err)
			}
		}
		return nil
	})
}

// Closings returns the highest number up to which every closing is stored.
func (l *Ledger) Closings(ctx context.Context) (n uint64, err error) {
	err = l.conn.QueryRow(ctx, render("closings", nil)).Scan(&n)
	return n, err
}

// Statements returns the accounts' statements in order of time. Only those that start at or after bodiesSince have a
// Body, and none if that is zero.
func (l *Ledger) Statements(ctx context.Context, accounts []string, bodiesSince time.Time) ([]StoredStatement, error) {
	return selectAll(ctx, l, (*StoredStatement).columns, render("statements of accounts", !bodiesSince.IsZero()),
		clickhouse.Named("accounts", accounts), clickhouse.Named("since", seconds(bodiesSince)))
}

// StatementsAfter returns up to limit statements in the order in which they closed, with no gap.
func (l *Ledger) StatementsAfter(ctx context.Context, after StatementPlace, limit int) ([]StoredStatement, error) {
	last, err := l.Closings(ctx)
	if err != nil {
		return nil, err
	}
	return selectAll(ctx, l, (*StoredStatement).columns, render("statements after", nil), clickhouse.Named("last", last),
		clickhouse.Named("closing", after.Closing), clickhouse.Named("position", after.Position), clickhouse.Named("limit", limit))
}

func (s *StoredStatement) columns() []any {
	return []any{&s.Account, &s.Start, &s.End, &s.FromEvents, &s.Closing, &s.Position, &s.Body}
}

// StatedFromEvents returns the accounts that have a statement, closed while they were not registered, that touches a range.
func (l *Ledger) StatedFromEvents(ctx context.Context, from, to time.Time) ([]string, error) {
	return selectAll(ctx, l, func(id *string) []any { return []any{id} }, render("stated from events", nil),
		clickhouse.Named("from", seconds(from)), clickhouse.Named("to", seconds(to)))
}

// A PlanRun bounds an account's admitted requests under one plan in one UTC day.
type PlanRun struct {
	Account, Plan string
	First, Last   time.Time
}

// PlanRuns reads raw events. It returns the runs by account, then in order of First.
func (l *Ledger) PlanRuns(ctx context.Context, accounts []string, from, to time.Time) ([]PlanRun, error) {
	return selectAll(ctx, l, func(r *PlanRun) []any { return []any{&r.Account, &r.Plan, &r.First, &r.Last} }, render("plan runs", nil),
		clickhouse.Named("accounts", accounts), clickhouse.Named("from", seconds(from)), clickhouse.Named("to", seconds(to)))
}

func selectAll[T any](ctx context.Context, l *Ledger, columns func(*T) []any, statement string, params ...any) (all []T, err error) {
	var row T
	if err := l.each(ctx, statement, params, columns(&row), func() error { all = append(all, row); return nil }); err != nil {
		return nil, fmt.Errorf("query the ledger: %w", err)
	}
	return all, nil
}
