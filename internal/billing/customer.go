package billing

import (
	"context"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/ledger"
)

// A customer is an account as billing sees it, registered or not.
type customer struct {
	id       string
	calendar *Calendar
	// plans is empty for an account that is not registered.
	plans []DatedPlan
	// stored are its closed statements in order of time. Those that start before eventsUntil were closed before it was
	// registered.
	stored      []ledger.StoredStatement
	eventsUntil time.Time
}

// A slot is one period of one customer.
type slot struct {
	*customer
	period Period
}

func (v *view) customers(ctx context.Context, ids []string, bodiesSince time.Time) ([]*customer, error) {
	stored, err := v.ledger.Statements(ctx, ids, bodiesSince)
	if err != nil {
		return nil, err
	}
	customers, byID := make([]*customer, len(ids)), make(map[string]*customer, len(ids))
	for i, id := range ids {
		customers[i] = &customer{id: id}
		byID[id] = customers[i]
	}
	for _, s := range stored {
		c := byID[s.Account]
		if c.stored = append(c.stored, s); s.FromEvents {
			c.eventsUntil = s.End
		}
	}
	for _, c := range customers {
		var history []accounts.Version
		if !c.eventsUntil.IsZero() { // Registering must not move the periods that are closed.
			history = append(history, accounts.Version{Terms: accounts.Terms{Timezone: "UTC"}})
		}
		if a := v.Account(c.id); a != nil {
			for i, version := range a.History {
				c.plans = append(c.plans, DatedPlan{version.Since, version.Plan})
				if !c.eventsUntil.IsZero() && (i == 0 || version.Since.Before(c.eventsUntil)) {
					version.Since = c.eventsUntil.Add(-1)
				}
				history = append(history, version)
			}
		}
		if c.calendar, err = NewCalendar(history); err != nil {
			return nil, err
		}
	}
	return customers, nil
}

func (v *view) slots(customers []*customer, name string) (slots []slot) {
	for _, c := range customers {
		if name == "" {
			slots = append(slots, slot{c, c.calendar.At(v.now)})
			continue
		}
		for _, p := range c.calendar.Named(name) {
			slots = append(slots, slot{c, p})
		}
	}
	return slots
}

func (c *customer) registered() bool { return len(c.plans) > 0 }

// registeredBy reports whether the account was registered before t.
func (c *customer) registeredBy(t time.Time) bool {
	return c.registered() && c.plans[0].Since.Before(t)
}

// closedAt returns the closed statement that holds t, or nil.
func (c *customer) closedAt(t time.Time) *ledger.StoredStatement {
	if i := slices.IndexFunc(c.stored, func(s ledger.StoredStatement) bool { return !t.Before(s.Start) && t.Before(s.End) }); i >= 0 {
		return &c.stored[i]
	}
	return nil
}

// followsEvents reports whether the slot's plan is the one that its requests carry.
func (s slot) followsEvents() bool { return !s.registered() || s.period.Start.Before(s.eventsUntil) }

// adjusts reports whether the slot is the next statement: no earlier one is sure to close first.
func (s slot) adjusts() bool {
	return s.closedAt(s.period.Start.Add(-1)) != nil || s.registered() && !s.registeredBy(s.period.Start)
}
