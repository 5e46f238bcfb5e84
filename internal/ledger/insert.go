package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/weirmeter/weir/pkg/events"
)

// checkBatch returns why an encoded batch cannot be stored, or nil.
func checkBatch(d *events.Decoder, data []byte) error {
	if err := d.Reset(data); err != nil {
		return err
	}
	first, last := firstTime.UnixNano(), lastTime.UnixNano()
	for i, e := range d.Events() {
		if e.Time < first || e.Time >= last {
			return fmt.Errorf("event %d has the time %s, outside the years %d to %d",
				i, time.Unix(0, e.Time).UTC().Format(time.RFC3339), firstTime.UTC().Year(), lastTime.Year()-1)
		}
	}
	return nil
}

// A delivery is an encoded batch, and when the log stored it.
type delivery struct {
	data   []byte
	logged time.Time
}

// insert stores batches that have passed checkBatch, and returns once they are on disk. After an error any
// part of them may be stored, now or later. Storing an event again changes no answer.
func (l *Ledger) insert(ctx context.Context, batches []delivery) error {
	return l.insertRows(ctx, render("insert_events.sql", nil), func(insert driver.Batch) error {
		var d events.Decoder
		r := newEventRow()
		columns := insert.Columns()
		for _, b := range batches {
			if err := d.Reset(b.data); err != nil {
				return err
			}
			r.boot, r.batch, r.precedence = d.Boot, d.Seq, precedence(b.logged)
			for i, e := range d.Events() {
				r.set(i, e)
				if err := r.appendTo(columns); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// An eventRow is a row of event_rows. The driver is given pointers into one, which spares an allocation for each value.
type eventRow struct {
	event       events.Event
	time        time.Time
	boot, batch uint64
	position    uint16
	outcome     uint8
	duration    int64
	precedence  uint64

	subjectBy, fieldName, fieldValue []string
	subjectHash                      []uint64

	// values are in the order of insert_events.sql.
	values []any
}

func newEventRow() *eventRow {
	r := new(eventRow)
	e := &r.event
	r.values = []any{
		&r.time, &r.boot, &r.batch, &r.position,
		&e.Account, &e.KeyID, &e.Plan, &e.Route, &e.Method, &e.Call, &e.Status, &e.Limit, &e.Shadow,
		&r.outcome, &e.Billed, &e.CU, &e.Reserved, &e.Throughput, &r.duration, &e.RequestID, &e.IP, &e.Person,
		&r.subjectBy, &r.subjectHash, &r.fieldName, &r.fieldValue, &r.precedence,
	}
	return r
}

func (r *eventRow) set(position int, e *events.Event) {
	r.event, r.time, r.position = *e, time.Unix(0, e.Time), uint16(position)
	r.outcome, r.duration = uint8(e.Outcome), e.Duration.Microseconds()
	r.subjectBy, r.subjectHash, r.fieldName, r.fieldValue = nil, nil, nil, nil
	for _, s := range e.Subjects {
		r.subjectBy, r.subjectHash = append(r.subjectBy, s.By), append(r.subjectHash, s.Hash)
	}
	for _, f := range e.Fields {
		r.fieldName, r.fieldValue = append(r.fieldName, f.Name), append(r.fieldValue, f.Value)
	}
}

// scanned returns the event that was scanned into values. It is valid until the next scan.
func (r *eventRow) scanned() *events.Event {
	e := &r.event
	e.Time, e.Outcome, e.Duration = r.time.UnixNano(), events.Outcome(r.outcome), time.Duration(r.duration)*time.Microsecond
	e.Subjects, e.Fields = e.Subjects[:0], zipFields(e.Fields[:0], r.fieldName, r.fieldValue)
	for i, by := range r.subjectBy {
		e.Subjects = append(e.Subjects, events.Subject{By: by, Hash: r.subjectHash[i]})
	}
	return e
}

func (r *eventRow) appendTo(columns []column.Interface) error {
	for i, value := range r.values {
		// The driver reads a pointer to a slice through reflection, and a slice directly.
		switch slice := value.(type) {
		case *[]string:
			value = *slice
		case *[]uint64:
			value = *slice
		}
		if err := columns[i].AppendRow(value); err != nil {
			return err
		}
	}
	return nil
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

type unreadable struct {
	seq   uint64
	data  []byte
	cause error
}
