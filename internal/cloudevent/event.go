// Package cloudevent reads and checks CloudEvents 1.0, which report usage that no edge saw.
package cloudevent

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// The limits of one request and of one event.
const (
	MaxBodyBytes  = 8 << 20
	MaxBatch      = 10_000
	MaxEventBytes = 64 << 10
	// MaxFieldBytes bounds the names and values of a request's fields, which nesting makes longer than they were sent.
	MaxFieldBytes = 16 << 20
	// MaxAttributeBytes bounds id, source and type.
	MaxAttributeBytes = 512
	// MaxDepth counts the objects and arrays around a value, data included.
	MaxDepth     = 8
	MaxFields    = 256
	MaxNameBytes = 128
	// MaxDigits bounds a number on each side of its decimal point.
	MaxDigits = 30
	// MaxAhead is how far in the future an event may be.
	MaxAhead = 24 * time.Hour
)

// An Event is identified by its Source and ID.
type Event struct {
	Source, ID, Type string
	// Account is the subject.
	Account string
	// Time is zero if the event has none, until it is checked.
	Time time.Time
	// Fields are the values in data. A nested one has a dotted name, and a number is in plain notation.
	Fields []events.Field
}

// An Error says why an event is refused.
type Error struct {
	// Index is the event's place in its batch, from 0.
	Index int
	ID    string
	Cause error
}

func (e *Error) Error() string {
	if e.ID == "" {
		return fmt.Sprintf("the event at index %d: %v", e.Index, e.Cause)
	}
	return fmt.Sprintf("the event at index %d, with the id %.60q: %v", e.Index, e.ID, e.Cause)
}

// Rules are what an event must meet besides its form.
type Rules struct {
	Now time.Time
	// Oldest is the earliest time accepted.
	Oldest time.Time
	Meters map[string]*policy.Meter
}

// Check gives each event that has no time the present one, and fails with an *Error for the first that is refused.
func (r Rules) Check(batch []Event) error {
	numeric := map[string][]*policy.Meter{}
	for _, m := range r.Meters {
		if m.Aggregate != policy.Count && m.Aggregate != policy.Unique {
			numeric[m.Event] = append(numeric[m.Event], m)
		}
	}
	for i := range batch {
		if err := r.check(&batch[i], numeric[batch[i].Type]); err != nil {
			return &Error{Index: i, ID: batch[i].ID, Cause: err}
		}
	}
	return nil
}

func (r Rules) check(e *Event, numeric []*policy.Meter) error {
	if e.Time.IsZero() {
		e.Time = r.Now
	}
	if e.Time.Before(r.Oldest) {
		return fmt.Errorf("its time, %s, is older than the ledger's retention, which begins at %s",
			e.Time.Format(time.RFC3339), r.Oldest.UTC().Format(time.RFC3339))
	}
	if e.Time.After(r.Now.Add(MaxAhead)) {
		return fmt.Errorf("its time, %s, is more than %.0f hours in the future", e.Time.Format(time.RFC3339), MaxAhead.Hours())
	}
	for _, m := range numeric {
		for _, f := range e.Fields {
			var err error
			if rest, ok := strings.CutPrefix(f.Name, m.Field); ok && rest == "" {
				_, err = Number(f.Value)
			} else if ok && rest[0] == '.' {
				err = errNumber // It is an object or an array.
			}
			if err != nil && m.Matches(e.Type, e.Fields) {
				return fmt.Errorf("the meter %s reads the field %s, which %w", m.Name, m.Field, err)
			}
		}
	}
	return nil
}

// attributes are those that Weir reads, as text.
type attributes struct {
	specversion, id, source, kind, subject, time string
	// readTime is nil for RFC 3339.
	readTime func(string) (time.Time, error)
}

// named returns where an attribute goes, or nil for one that Weir leaves out.
func (a *attributes) named(name string) *string {
	switch name {
	case "specversion":
		return &a.specversion
	case "id":
		return &a.id
	case "source":
		return &a.source
	case "type":
		return &a.kind
	case "subject":
		return &a.subject
	case "time":
		return &a.time
	}
	return nil
}

func (a *attributes) event(fields []events.Field) (e Event, err error) {
	e = Event{Source: a.source, ID: a.id, Type: a.kind, Account: a.subject, Fields: fields}
	if a.specversion != "1.0" {
		return e, errors.New(`specversion must be "1.0"`)
	}
	for _, required := range [...]struct{ name, value string }{{"id", e.ID}, {"source", e.Source}, {"type", e.Type}} {
		if required.value == "" {
			return e, fmt.Errorf("it has no %s", required.name)
		}
		if v := required.value; len(v) > MaxAttributeBytes || !utf8.ValidString(v) || strings.ContainsFunc(v, unicode.IsControl) {
			return e, fmt.Errorf("its %s must be UTF-8 of at most %d bytes, with no control character", required.name, MaxAttributeBytes)
		}
	}
	if e.Type == policy.RequestEvent {
		return e, fmt.Errorf("the type %q is reserved for the edge's own events", e.Type)
	}
	if err := accounts.CheckID(e.Account); err != nil {
		return e, fmt.Errorf("its subject must be the account: %w", err)
	}
	if a.time != "" && a.readTime != nil {
		e.Time, err = a.readTime(a.time)
	} else if a.time != "" {
		// RFC 3339 allows a lower-case t and z.
		if e.Time, err = time.Parse(time.RFC3339, strings.ToUpper(a.time)); err != nil || e.Time.IsZero() {
			return e, fmt.Errorf("its time, %.40q, is not an RFC 3339 time such as 2026-06-01T09:00:00Z", a.time)
		}
	}
	return e, err
}
