package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// bounded runs one read of raw events within the limits of a query, on one thread.
func (l *Ledger) bounded(ctx context.Context, read func(context.Context) error) error {
	select {
	case l.queries <- struct{}{}:
		defer func() { <-l.queries }()
	case <-time.After(l.queryTimeout):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
	running, cancel := context.WithTimeout(ctx, l.queryTimeout)
	defer cancel()
	err := read(clickhouse.Context(running, clickhouse.WithSettings(clickhouse.Settings{"max_memory_usage": queryMemory, "max_threads": 1})))
	switch code := errorCode(err); {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case code == codeMemoryLimit || code == codeTimeout || running.Err() != nil:
		return badQuery("reading the events needs more time or memory than one query may have: shorten the range")
	}
	return fmt.Errorf("read raw events: %w", err)
}
