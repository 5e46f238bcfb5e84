package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/weirmeter/weir/internal/bus"
)

// A Void cancels one outside event, or the events that an account had in a range when the void was made.
type Void struct {
	// ID makes sending a void again harmless. If it is empty, it follows from the other fields.
	ID, Reason string
	// Source and Event are an outside event's source and id. The ledger then fills in its account and time.
	Source, Event string
	// Account, From and To select events, and Type, if not empty, narrows them. Requests have the type "request".
	Account, Type string
	From, To      time.Time
	// Oldest is where retention begins. SendVoid refuses to reach back past it, or into a frozen month.
	Oldest time.Time

	// Made and Events are the ledger's: when it accepted the void, and how many events it cancelled that no earlier one had.
	Made   time.Time
	Events uint64
}

// The errors of SendVoid.
var (
	ErrNoEvent     = errors.New("the ledger has no event with that source and id")
	ErrVoidExpired = errors.New("the void reaches back past the ledger's retention")
	ErrVoidDiffers = errors.New("a different void has that id")
	ErrVoidPending = errors.New("the void is accepted, and not yet applied")
)

// request returns what the sender of a void chose.
func (v Void) request() string {
	if v.Source != "" {
		v.Account, v.From, v.To = "", firstTime, firstTime
	}
	v.ID = ""
	return string(encodeVoid(v))
}

// SendVoid has an Intake apply a void, and returns it as it is in the trail. It reports whether the void is new.
// If ctx ends once the void is durable, the error is ErrVoidPending.
func (l *Ledger) SendVoid(ctx context.Context, b *bus.Bus, v Void) (_ Void, created bool, err error) {
	if v.ID == "" {
		v.ID = fmt.Sprintf("void_%.10x", sha256.Sum256([]byte(v.request())))
	}
	stored, found, err := l.voidByID(ctx, v.ID)
	if err != nil {
		return v, false, err
	}
	if created = !found; created {
		if v.Source != "" {
			if err := l.locate(ctx, b, &v); err != nil {
				return v, false, err
			}
		}
		if err := l.checkReach(ctx, v); err != nil {
			return v, false, err
		}
		if err := b.PublishOutside(ctx, encodeVoid(v)); err != nil {
			return v, false, err
		}
		if err = b.AwaitOutside(ctx); err == nil {
			stored, found, _ = l.voidByID(ctx, v.ID)
		}
		if !found {
			return v, true, ErrVoidPending
		}
	}
	if stored.request() != v.request() {
		return v, false, ErrVoidDiffers
	}
	return stored, created, nil
}

func (l *Ledger) checkReach(ctx context.Context, v Void) error {
	unfrozen, err := l.Unfrozen(ctx)
	oldest := slices.MaxFunc([]time.Time{v.Oldest, unfrozen}, time.Time.Compare)
	if err == nil && v.From.Before(oldest) {
		return fmt.Errorf("%w, which begins at %s", ErrVoidExpired, oldest.UTC().Format(time.RFC3339))
	}
	return err
}

// locate fills in the account and the time of the event that a void names, once the ledger has all that were accepted.
func (l *Ledger) locate(ctx context.Context, b *bus.Bus, v *Void) error {
	if err := b.AwaitOutside(ctx); err != nil {
		return err
	}
	d := digestOf(v.Source, v.Event)
	err := l.conn.QueryRow(ctx, render("time of digest", nil), clickhouse.Named("head", d.head), clickhouse.Named("rest", d.rest)).Scan(&v.From)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNoEvent
	} else if err != nil {
		return err
	}
	v.To = v.From.Add(1)
	s := outsideScope(*v, "true")
	return l.conn.QueryRow(ctx, render("voided account", s), s.values(*v)...).Scan(&v.Account)
}

// Voids returns the trail, newest first: up to limit voids, after the one with that id if it is not empty. If account is
// not empty they are that account's.
func (l *Ledger) Voids(ctx context.Context, account, after string, limit int) (trail []Void, err error) {
	var p params
	condition := "true"
	if account != "" {
		condition = "account = " + p.text(account)
	}
	if after != "" {
		condition += " AND (made, id) < (SELECT (max(made), max(id)) FROM voids WHERE id = " + p.text(after) + ")"
	}
	err = l.answer(ctx, func(ctx context.Context) (err error) {
		trail, err = l.voids(ctx, condition, p, limit)
		return err
	})
	return trail, err
}

func (l *Ledger) voidByID(ctx context.Context, id string) (v Void, found bool, err error) {
	var p params
	condition := "id = " + p.text(id)
	trail, err := l.voids(ctx, condition, p, 1)
	if len(trail) == 0 {
		return v, false, err
	}
	return trail[0], true, err
}

func (l *Ledger) voids(ctx context.Context, condition string, p params, limit int) (trail []Void, err error) {
	var v Void
	err = l.each(ctx, render("list voids", condition), p.with(map[string]any{"limit": limit}), v.columns(), func() error {
		trail = append(trail, v)
		return nil
	})
	return trail, err
}

// columns are in the order of the table voids.
func (v *Void) columns() []any {
	return []any{&v.ID, &v.Reason, &v.Source, &v.Event, &v.Account, &v.Type, &v.From, &v.To, &v.Made, &v.Events}
}

func (l *Ledger) recordVoid(ctx context.Context, v Void) error {
	return l.insertRows(ctx, "INSERT INTO voids", func(insert driver.Batch) error {
		return insert.Append(v.columns()...)
	})
}
