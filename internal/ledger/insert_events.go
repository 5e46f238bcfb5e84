package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/weirmeter/weir/pkg/events"
)

// eventRows are rows for event_rows.
type eventRows struct {
	columns
	decoder events.Decoder

	time                                           *proto.ColDateTime64
	boot, batch, requestID, ip, person, precedence proto.ColUInt64
	position, status                               proto.ColUInt16
	account, key                                   proto.ColStr
	plan, route, method, call, limit               *nameColumn
	shadow                                         *proto.ColArr[string]
	outcome                                        proto.ColUInt8
	billed                                         proto.ColBool
	cu, reserved, throughput, micros               proto.ColInt64
	subjects                                       pairColumns[uint64]
	fields                                         pairColumns[string]
}

func newEventRows() *eventRows {
	r := &eventRows{
		time: newTimeColumn(), plan: newNameColumn(), route: newNameColumn(), method: newNameColumn(), call: newNameColumn(),
		limit: newNameColumn(), shadow: newNameColumn().Array(),
		subjects: newPairColumns(new(proto.ColUInt64)), fields: newPairColumns(new(proto.ColStr)),
	}
	r.columns = columns{
		r.time, &r.boot, &r.batch, &r.position, &r.account, &r.key, r.plan, r.route, r.method, r.call, &r.status, r.limit, r.shadow,
		&r.outcome, &r.billed, &r.cu, &r.reserved, &r.throughput, &r.micros, &r.requestID, &r.ip, &r.person,
		r.subjects.names, r.subjects.values, r.fields.names, r.fields.values, &r.precedence,
	}
	return r
}

// add appends the events of an encoded batch that the log stored at some time. An error says why the batch cannot be
// stored, and adds nothing.
func (r *eventRows) add(batch []byte, logged time.Time) error {
	d := &r.decoder
	if err := d.Reset(batch); err != nil {
		return err
	}
	if d.Earliest < firstTime.UnixNano() || d.Latest >= lastTime.UnixNano() {
		return fmt.Errorf("its events have times from %s to %s, outside the years %d to %d", time.Unix(0, d.Earliest).UTC().Format(time.RFC3339),
			time.Unix(0, d.Latest).UTC().Format(time.RFC3339), firstTime.UTC().Year(), lastTime.Year()-1)
	}
	rank := precedence(logged)
	for i, e := range d.Events() {
		r.boot.Append(d.Boot)
		r.batch.Append(d.Seq)
		r.position.Append(uint16(i))
		r.precedence.Append(rank)
		r.addEvent(e)
	}
	return nil
}

func (r *eventRows) addEvent(e *events.Event) {
	r.time.AppendRaw(proto.DateTime64(e.Time))
	r.account.Append(e.Account)
	r.key.Append(e.KeyID)
	r.plan.Append(e.Plan)
	r.route.Append(e.Route)
	r.method.Append(e.Method)
	r.call.Append(e.Call)
	r.status.Append(e.Status)
	r.limit.Append(e.Limit)
	r.shadow.Append(e.Shadow)
	r.outcome.Append(uint8(e.Outcome))
	r.billed.Append(e.Billed)
	r.cu.Append(e.CU)
	r.reserved.Append(e.Reserved)
	r.throughput.Append(e.Throughput)
	r.micros.Append(e.Duration.Microseconds())
	r.requestID.Append(e.RequestID)
	r.ip.Append(e.IP)
	r.person.Append(e.Person)
	for _, s := range e.Subjects {
		r.subjects.add(s.By, s.Hash)
	}
	r.subjects.endRow()
	appendFields(r.fields, e.Fields)
}

// insertEvents is insertColumns for requests. Storing one again changes no answer.
func (l *Ledger) insertEvents(ctx context.Context, r *eventRows) error {
	return l.insertColumns(ctx, render("insert_events.sql", nil), r.columns)
}
