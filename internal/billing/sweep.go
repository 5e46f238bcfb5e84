package billing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/ledger"
)

// A Sweeper finds the periods that are due, and closes them. It remembers what it has done only to save work, and is for
// one goroutine.
type Sweeper struct {
	*Closer
	// cutoff is that of the last whole sweep, seen the fingerprints of the months before it, and failed the accounts
	// that it could not close.
	cutoff time.Time
	seen   map[time.Time]uint64
	failed []string
}

// mostIsolated is how many failing accounts one sweep tells apart from their pages. A fault that hits more is not theirs,
// and would cost queries for each.
const mostIsolated = 100

// Run sweeps until ctx ends: every minute, or sooner under a shorter close_after.
func (s *Sweeper) Run(ctx context.Context) error {
	for {
		if err := s.Sweep(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errNoPolicy) {
			s.Log.Warn().Err(err).Msg("cannot close statements; trying again")
		}
		for waited := time.Duration(0); ; {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(time.Second):
			}
			terms, err := s.Terms(ctx)
			if waited += time.Second; waited >= time.Minute || err == nil && waited >= terms.Latest().CloseAfter {
				break
			}
		}
	}
}

// Sweep closes every period that ended close_after ago or more. Periods from before an account was registered, or Weir
// was given its first policy, get that long from then, so that history can be loaded. An account that
// fails holds up no other, and the next sweep tries it again.
func (s *Sweeper) Sweep(ctx context.Context) error {
	v, err := s.settledView(ctx)
	if err != nil {
		return err
	}
	store, err := s.Bus.Billing(ctx)
	if err != nil {
		return err
	}
	if _, err := s.catchUp(ctx, store); err != nil {
		return err
	}
	cutoff := v.now.Add(-v.Latest().CloseAfter)
	if cutoff.Before(v.Policies[0].Since) {
		return nil
	}
	ids, seen, err := s.candidates(ctx, v, cutoff)
	if err != nil {
		return err
	}
	var (
		failed []string
		first  error
		try    func(ids []string)
	)
	try = func(ids []string) {
		err := s.closeDue(ctx, v, ids, cutoff, seen)
		if half := len(ids) / 2; err != nil && half > 0 && len(failed) < mostIsolated && s.Ledger.Ping(ctx) == nil && s.Bus.Connected() {
			try(ids[:half])
			try(ids[half:])
		} else if err != nil {
			failed, first = append(failed, ids...), cmp.Or(first, err)
		}
	}
	for page := range Pages(v.byCalendar(append(ids, s.failed...))) {
		try(page)
	}
	if s.cutoff, s.seen, s.failed = cutoff, seen, failed; first != nil {
		return fmt.Errorf("accounts left open: %d, of which the first is %.60q: %w", len(failed), failed[0], first)
	}
	return nil
}

// candidates returns the accounts for which a period may have come due since the last sweep.
func (s *Sweeper) candidates(ctx context.Context, v *view, cutoff time.Time) (_ []string, seen map[time.Time]uint64, err error) {
	ids, seen := map[string]bool{}, map[time.Time]uint64{}
	for _, a := range v.Accounts() {
		calendar, err := NewCalendar(a.History)
		if err != nil { // Closing it fails with the same cause.
			ids[a.ID] = true
		} else if since := a.History[0].Since; !since.After(cutoff) && (since.After(s.cutoff) || calendar.At(cutoff).Start.After(s.cutoff)) {
			ids[a.ID] = true
		}
	}
	// Only the ledger knows of usage from before an account was registered, if it ever is.
	newMonth := monthAt(cutoff).After(s.cutoff)
	if err := s.survey(ctx, monthAt(v.horizon()), monthAt(cutoff), seen); err != nil {
		return nil, nil, err
	}
	for month := range seen {
		meters := append(v.charged(), ledger.Requests)
		if seen[month] == s.seen[month] {
			if !newMonth || seen[month] == 0 {
				continue
			}
			meters = nil // An adjustment may be waiting for the month that has just come due.
		}
		end := month.AddDate(0, 1, 0)
		active, err := v.active(ctx, month, end, meters)
		if err != nil {
			return nil, nil, err
		}
		for id := range active {
			if a := v.Account(id); a == nil || a.History[0].Since.After(month) {
				ids[id] = true
			}
		}
	}
	return slices.Collect(maps.Keys(ids)), seen, nil
}

// survey puts in seen the fingerprint of each month in [from, to). A range's is the sum of its months', so halving
// asks only about those that have changed.
func (s *Sweeper) survey(ctx context.Context, from, to time.Time, seen map[time.Time]uint64) error {
	var months []time.Time
	var before uint64
	for month := from; month.Before(to); month = month.AddDate(0, 1, 0) {
		months, seen[month], before = append(months, month), s.seen[month], before+s.seen[month]
	}
	if months == nil {
		return nil
	}
	now, err := s.Ledger.Fingerprint(ctx, from, to)
	if err != nil || now == before {
		return err
	}
	if len(months) == 1 {
		seen[from] = now
		return nil
	}
	middle := months[len(months)/2]
	return errors.Join(s.survey(ctx, from, middle, seen), s.survey(ctx, middle, to, seen))
}

// closeDue closes the due periods of a page of accounts, oldest first.
func (s *Sweeper) closeDue(ctx context.Context, v *view, ids []string, cutoff time.Time, seen map[time.Time]uint64) error {
	customers, err := v.customers(ctx, ids, time.Time{})
	if err != nil {
		return err
	}
	quiet := func(t time.Time) bool { n, known := seen[monthAt(t)]; return known && n == 0 }
	due := map[string][]string{}
	for _, c := range customers {
		if c.registered() && c.plans[0].Since.After(cutoff) {
			continue
		}
		for p := c.calendar.At(v.horizon()); !p.End.After(cutoff); p = c.calendar.At(p.End) {
			if p.Start.Before(v.horizon()) || c.closedAt(p.Start) != nil {
				continue
			}
			if c.registeredBy(p.End) || len(c.stored) > 0 && !c.registered() || !quiet(p.Start) || !quiet(p.End.Add(-1)) {
				due[p.Name] = append(due[p.Name], c.id)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(due)) {
		pick := func(slots []slot) ([]slot, error) {
			return slices.DeleteFunc(slots, func(s slot) bool { return s.period.Name != name }), nil
		}
		if err := s.close(ctx, v, due[name], name, pick, (*record).billable); err != nil {
			return err
		}
	}
	return nil
}
