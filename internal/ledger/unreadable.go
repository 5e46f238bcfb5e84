package ledger

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// An unreadable is a message that cannot be read, and why.
type unreadable struct {
	seq   uint64
	data  []byte
	cause error
}

// setAside keeps messages that cannot be read, so that the log can forget them.
func (l *Ledger) setAside(ctx context.Context, messages []unreadable) error {
	return l.insertRows(ctx, "INSERT INTO unreadable_messages (log_seq, message, cause)", func(insert driver.Batch) error {
		for _, m := range messages {
			if err := insert.Append(m.seq, m.data, m.cause.Error()); err != nil {
				return err
			}
		}
		return nil
	})
}
