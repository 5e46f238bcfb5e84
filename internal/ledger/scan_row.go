package ledger

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/weirmeter/weir/pkg/events"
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

// scanEvents returns the targets of the "stored" columns, and a function that gives the event that was last scanned into
// them. That event is valid until the next scan.
func scanEvents() (targets []any, scanned func() *Event) {
	var (
		e                 Event
		position          uint16
		outcome           uint8
		received, micros  int64
		by, names, values []string
		hashes            []uint64
	)
	targets = []any{
		&e.Time, &e.place.boot, &e.place.batch, &position, &e.Account, &names, &values, &e.Voided,
		&e.Type, &received, &e.KeyID, &e.Plan, &e.Route, &e.Method, &e.Call, &e.Status, &e.Limit, &e.Shadow,
		&outcome, &e.Billed, &e.CU, &e.Reserved, &e.Throughput, &micros, &e.RequestID, &e.IP, &e.Person, &by, &hashes,
	}
	return targets, func() *Event {
		e.place.time, e.place.position = e.Time, uint32(position)
		e.Outcome, e.Duration = events.Outcome(outcome), time.Duration(micros)*time.Microsecond
		e.Received, e.Subjects, e.Fields = time.Time{}, nil, zipFields(nil, names, values)
		if received != 0 {
			e.Received = time.Unix(0, received)
		}
		for i := range by {
			e.Subjects = append(e.Subjects, events.Subject{By: by[i], Hash: hashes[i]})
		}
		return &e
	}
}

func zipFields(dst []events.Field, names, values []string) []events.Field {
	for i, name := range names {
		dst = append(dst, events.Field{Name: name, Value: values[i]})
	}
	return dst
}

// readEvents runs a statement that selects the "stored" columns, and calls each with an event that is valid only
// during the call. An error from each is returned as it is.
func (l *Ledger) readEvents(ctx context.Context, statement string, params []any, each func(*Event) error) error {
	var stopped error
	targets, scanned := scanEvents()
	err := l.answer(ctx, func(ctx context.Context) error {
		ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_memory_usage": queryMemory, "max_threads": 1}))
		return l.each(ctx, statement, params, targets, func() error {
			stopped = each(scanned())
			return stopped
		})
	})
	if stopped != nil {
		return stopped
	}
	return err
}
