package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// voidPrecedence is that of a voided row, and higher than any other.
	voidPrecedence = 1 << 40
	// logTick is how finely a request's row says when the log stored it. A finer one would take more disk.
	logTick = 100 * time.Millisecond
)

// precedence falls with the time at which the log stored a row, so a repeat never hides when its event first came.
func precedence(logged time.Time) uint64 {
	return voidPrecedence - 1 - uint64(clamp(logged).UnixNano()/int64(logTick))
}

// A voidScope holds the values of the templates in void.sql: the rows of one raw table that a void covers.
type voidScope struct {
	Table, Condition, ID, Account, Columns string
	Precedence                             uint64
	params                                 params
}

func (s voidScope) values(v Void) []any {
	return s.params.with(map[string]any{"from": v.From.UnixNano(), "to": v.To.UnixNano()})
}

func newVoidScope(v Void, raw rawTable, condition string) voidScope {
	s := voidScope{Table: raw.Table, Condition: condition, Precedence: voidPrecedence}
	s.ID, s.Account = s.params.text(v.ID), s.params.text(v.Account)
	return s
}

func outsideScope(v Void, condition string) voidScope {
	s := newVoidScope(v, rawOutside, condition)
	if v.Source != "" {
		s.Condition += " AND source = " + s.params.text(v.Source) + " AND id = " + s.params.text(v.Event)
	}
	if v.Type != "" {
		s.Condition += " AND type = " + s.params.text(v.Type)
	}
	return s
}

// applyVoid covers the outside events before the void in its stream, and the requests that the log had stored by the end
// of the void's tick. Neither set depends on when this runs. The trail is written last, so a void that is in it is done.
func (in *Intake) applyVoid(ctx context.Context, boot uint64, e entry) error {
	v := *e.void
	v.Made = e.Stored
	_, done, err := in.ledger.voidByID(ctx, v.ID)
	if err != nil {
		return err
	}
	var refunds tally
	if done {
		return awaitAll(ctx, refunds.publish(in.bus, boot, e.Seq))
	}
	if v.Type != policy.RequestEvent {
		if err := in.voidOutside(ctx, &v, fmt.Sprintf("(boot != %d OR batch < %d)", boot, e.Seq), &refunds); err != nil {
			return err
		}
	}
	if v.Source == "" && (v.Type == "" || v.Type == policy.RequestEvent) {
		if err := in.voidRequests(ctx, &v, &refunds); err != nil {
			return err
		}
	}
	if err := awaitAll(ctx, refunds.publish(in.bus, boot, e.Seq)); err != nil {
		return err
	}
	return in.ledger.recordVoid(ctx, v)
}

func (in *Intake) voidOutside(ctx context.Context, v *Void, earlier string, refunds *tally) error {
	var (
		e             charges.Outside
		names, values []string
		scratch       []meter.Charge
	)
	s := outsideScope(*v, earlier)
	s.Columns = "account, type, time, received, field_name, field_value"
	return in.ledger.cancel(ctx, v, s, []any{&e.Account, &e.Type, &e.Time, &e.Received, &names, &values}, func() {
		e.Fields = zipFields(e.Fields[:0], names, values)
		scratch = in.book.AppendVoidedOutside(scratch[:0], &e)
		refunds.add(scratch)
	})
}

func (in *Intake) voidRequests(ctx context.Context, v *Void, refunds *tally) error {
	select { // The void's tick began before it was read.
	case <-time.After(logTick):
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := in.bus.AwaitLog(ctx); err != nil {
		return err
	}
	var scratch []meter.Charge
	targets, scanned := scanEvents()
	s := newVoidScope(*v, rawRequests, fmt.Sprintf("precedence >= %d", precedence(v.Made)))
	s.Columns = render("stored", nil)
	return in.ledger.cancel(ctx, v, s, targets, func() {
		scratch = in.book.AppendVoidedRequest(scratch[:0], &scanned().Event)
		refunds.add(scratch)
	})
}

// cancel marks the rows in a scope that no void has yet. It then counts and visits all that bear this void's mark,
// including any from an earlier attempt.
func (l *Ledger) cancel(ctx context.Context, v *Void, s voidScope, targets []any, visit func()) error {
	ctx = inBackground(ctx)
	if err := l.conn.Exec(ctx, render("mark voided", s), s.values(*v)...); err != nil {
		return err
	}
	return l.each(ctx, render("read voided", s), s.values(*v), targets, func() error {
		v.Events++
		visit()
		return nil
	})
}
