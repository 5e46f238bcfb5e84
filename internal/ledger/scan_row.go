package ledger

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// An Event is a raw event as the ledger holds it. An outside event has only Time, Account and Fields of the rest.
type Event struct {
	events.Event
	// Type is policy.RequestEvent, or the type of an outside event.
	Type string
	// Received is when an outside event was kept.
	Received time.Time
	// Voided says that the event no longer counts.
	Voided bool

	place place
}

// A place orders raw events, and tells each from every other.
type place struct {
	time        int64
	boot, batch uint64
	position    uint32
}

func (p place) params() []any {
	return []any{
		clickhouse.Named("time", p.time), clickhouse.Named("boot", p.boot),
		clickhouse.Named("batch", p.batch), clickhouse.Named("position", p.position),
	}
}

// readEvents runs a statement that selects the "stored" columns, and calls each with an event that is valid only
// during the call. An error from each is returned as it is.
func (l *Ledger) readEvents(ctx context.Context, statement string, params []any, each func(*Event) error) error {
	var stopped error
	err := l.bounded(ctx, func(ctx context.Context) error {
		rows, err := l.conn.Query(ctx, statement, params...)
		if err != nil {
			return err
		}
		defer rows.Close()
		var e Event
		var position uint16
		var outcome uint8
		var micros int64
		var by, names, values []string
		var hashes []uint64
		targets := []any{
			&e.Time, &e.place.boot, &e.place.batch, &position, &e.Account, &e.KeyID, &e.Plan, &e.Route, &e.Method, &e.Call,
			&e.Status, &e.Limit, &e.Shadow, &outcome, &e.Billed, &e.CU, &e.Reserved, &e.Throughput, &micros, &e.RequestID,
			&e.IP, &e.Person, &by, &hashes, &names, &values,
		}
		for stopped == nil && rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			e.place.time, e.place.position = e.Time, uint32(position)
			e.Type, e.Outcome, e.Duration = policy.RequestEvent, events.Outcome(outcome), time.Duration(micros)*time.Microsecond
			e.Subjects, e.Fields = nil, nil
			for i := range by {
				e.Subjects = append(e.Subjects, events.Subject{By: by[i], Hash: hashes[i]})
			}
			for i := range names {
				e.Fields = append(e.Fields, events.Field{Name: names[i], Value: values[i]})
			}
			stopped = each(&e)
		}
		return rows.Err()
	})
	if stopped != nil {
		return stopped
	}
	return err
}
