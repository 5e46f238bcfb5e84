package stripe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// counted is how long Stripe is given to add an event to its totals.
const counted = time.Hour

// An account is one account's part in a run. One goroutine has it at a time.
type account struct {
	*run
	id string
	*progress
}

// open settles what an earlier push left pending, reports what cannot be sent, and returns the days that Stripe has wrong.
func (a *account) open(ctx context.Context, old decimal.Decimal, recent map[int64]decimal.Decimal) (differing []int64, err error) {
	if a.progress, err = loadProgress(ctx, a.store, a.theirs.ID, a.id); err != nil {
		return nil, err
	}
	if held, err := a.catchUp(ctx); err != nil {
		return nil, err
	} else if held != "" {
		a.hold(old, recent, held)
		return nil, nil
	}
	if err := a.recover(ctx); err != nil {
		return nil, err
	}
	maps.DeleteFunc(a.Surplus, func(h, _ int64) bool { return h+day <= a.books.Now().Add(-accepted).Unix() })
	surplus := map[int64]bool{}
	for h := range a.Surplus {
		surplus[h-h%day] = true
	}
	sent, fraction := a.days(a.edge), decimal.Zero
	for start, n := range sent {
		if start >= a.since && start < a.edge {
			old = old.Sub(decimal.NewFromInt(n))
		}
	}
	if !old.IsZero() {
		a.tooOld(a.since, a.edge, old)
	}
	for start := a.edge; start < a.end; start += day {
		whole := recent[start].Floor()
		if fraction = fraction.Add(recent[start].Sub(whole)); surplus[start] || !whole.Equal(decimal.NewFromInt(sent[start])) {
			differing = append(differing, start)
		}
	}
	if !fraction.IsZero() {
		a.find(Fraction, a.id, a.edge, a.end, fraction, "Stripe takes whole numbers, and this is left over from each day: meter a smaller unit")
	}
	if customer := a.customer(a.id); differing != nil && a.Customer != customer {
		if err := a.client.checkCustomer(ctx, customer); isRefusal(err) {
			lacking := decimal.Zero
			for _, start := range differing {
				lacking = lacking.Add(recent[start].Floor()).Sub(decimal.NewFromInt(sent[start]))
			}
			a.find(NoCustomer, a.id, a.edge, a.end, lacking, err.Error())
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if a.Customer != "" && !slices.Contains(a.Former, a.Customer) {
			a.Former = append(a.Former, a.Customer)
		}
		a.Customer = customer
	}
	return differing, nil
}

// hold reports the usage that is not known to have been sent.
func (a *account) hold(unsent decimal.Decimal, recent map[int64]decimal.Decimal, why string) {
	for _, used := range recent {
		unsent = unsent.Add(used.Floor())
	}
	for start, n := range a.Sent {
		if start >= a.since {
			unsent = unsent.Sub(decimal.NewFromInt(n))
		}
	}
	if !unsent.IsZero() {
		a.find(Uncertain, a.id, a.since, a.end, unsent, why)
	}
}

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

func (a *account) tooOld(start, end int64, quantity decimal.Decimal) {
	a.find(TooOld, a.id, start, end, quantity, "Stripe takes only the last 35 days: invoice this there by hand")
}

func (a *account) acceptable(start int64) bool {
	return a.books.Now().Sub(time.Unix(start, 0)) < accepted
}

// recover sends pending events again while Stripe is sure to know a repeat. After that it asks Stripe what it has.
func (a *account) recover(ctx context.Context) error {
	if len(a.Pending) == 0 {
		return nil
	}
	now, events := a.books.Now(), a.Pending
	var again []event
	a.Pending = nil
	for _, e := range events {
		if now.Sub(e.Since) < remembered && a.acceptable(e.Hour) {
			e.Last = now
			a.Pending, again = append(a.Pending, e), append(again, e)
			continue
		}
		totals, err := a.client.totals(ctx, a.theirs, e.Customer, e.Hour, e.Hour+hour)
		if err != nil && !isRefusal(err) {
			return err
		}
		total, without, with := totals[e.Hour], float64(a.Sent[e.Hour]), float64(a.Sent[e.Hour]+e.Value)
		switch {
		case err == nil && total == with && with != without:
			a.Sent[e.Hour] += e.Value
		case err == nil && total == without && with != without && now.Sub(e.Last) >= counted: // It never arrived.
		default:
			a.Pending = append(a.Pending, e)
			detail := fmt.Sprintf("a push was cut short, and Stripe has %.0f for the hour: it is held until that is %.0f, or has stayed %.0f", total, with, without)
			if err != nil {
				detail = "a push was cut short, and Stripe gives no total for the hour: " + err.Error()
			}
			a.find(Uncertain, a.id, e.Hour, e.Hour+hour, decimal.NewFromInt(e.Value), detail)
		}
	}
	return a.deliver(ctx, again, false)
}

// pushDay sends the difference for each hour. A fraction is carried to the next hour of the day.
func (a *account) pushDay(ctx context.Context, start int64, hours map[int64]decimal.Decimal) error {
	var events []event
	now, carried, surplus := a.books.Now(), decimal.Zero, maps.Clone(a.Surplus)
	for h := start; h < min(start+day, a.end); h += hour {
		whole := carried.Add(hours[h]).Floor()
		carried = carried.Add(hours[h]).Sub(whole)
		switch change := a.spare(h, whole.Sub(decimal.NewFromInt(a.Sent[h]))); {
		case change.IsZero() || slices.ContainsFunc(a.Pending, func(e event) bool { return e.Hour == h }):
		case !a.acceptable(h):
			a.tooOld(h, h+hour, change)
		case !whole.BigInt().IsInt64() || !change.BigInt().IsInt64():
			a.find(Refused, a.id, h, h+hour, change, "the number is too large")
		default:
			a.Events++
			// A restore turns the count back, and Stripe would drop a new event that had a forgotten one's identifier.
			id := "weir_" + digest(a.theirs.ID, a.id, h, a.Events, change.IntPart(), a.Restored)
			events = append(events, event{id, a.Customer, h, change.IntPart(), now, now})
		}
	}
	if events == nil && maps.Equal(surplus, a.Surplus) {
		return nil
	}
	a.Pending = append(a.Pending, events...)
	return a.deliver(ctx, events, true)
}

// deliver stores the progress, sends some of its pending events, and stores it again. fresh says that they have never been
// sent, so that a refusal proves that Stripe lacks them.
func (a *account) deliver(ctx context.Context, events []event, fresh bool) (err error) {
	live := !a.report.DryRun
	if live {
		if err := a.save(ctx, a.store); err != nil || events == nil {
			return err
		}
	}
	for _, e := range events {
		if live {
			err = a.client.send(ctx, a.theirs, e)
		}
		if isRefusal(err) {
			if a.find(Refused, a.id, e.Hour, e.Hour+hour, decimal.NewFromInt(e.Value), err.Error()); !fresh {
				continue
			}
		} else if err != nil {
			return err
		} else {
			a.Sent[e.Hour] += e.Value
			a.sent(a.id, e)
		}
		a.Pending = slices.DeleteFunc(a.Pending, func(p event) bool { return p.Identifier == e.Identifier })
	}
	if !live {
		return nil
	}
	return a.save(ctx, a.store)
}
