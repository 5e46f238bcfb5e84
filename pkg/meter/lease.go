package meter

import (
	"slices"
	"time"
)

// termLength is how long a lease lasts where no window or period ends it. It bounds what a killed edge strands.
func (l *Limit) termLength() time.Duration {
	if l.Kind == Lifetime {
		return 24 * time.Hour
	}
	return max(l.Per, time.Second)
}

// aligned reports whether all the use of one window ends together.
func (l *Limit) aligned() bool { return l.Kind == Fixed || l.Kind.IsQuota() }

// term returns the end of the lease that covers t. Every edge computes the same terms, so a term names a lease.
func (l *Limit) term(t Time, cal *Calendar) Time {
	if l.aligned() && l.Kind != Lifetime {
		return l.expiry(t, cal)
	}
	return t.next(l.termLength())
}

// horizon returns when nothing spent from the lease for term can count any longer.
func (l *Limit) horizon(term Time) Time {
	switch {
	case l.Kind == Lifetime:
		// Such use counts for ever, but a killed edge must not keep prepaid credit for ever. One that was only cut off has
		// this long to say what it spent.
		return term.Add(l.termLength())
	case l.aligned():
		return term
	}
	return l.expiry(term, nil)
}

// ahead returns how much an edge may hold beyond what its waiting requests need.
func (l *Limit) ahead() int64 {
	if l.Kind.IsQuota() {
		return l.Max / 1000
	}
	return l.Capacity() / 100
}

// A lease is the edge's side of one term's lease.
type lease struct {
	// grant is the reconciler's latest word.
	grant                  Grant
	taken, returned, spent int64
	// allowance is what taken may reach during outage.
	allowance int64
	outage    *outage
	asked     recentAsks
}

func (t *lease) available() int64 { return t.grant.Granted + t.taken - t.returned - t.spent }

// expectsGrant reports whether the reconciler may still answer an ask with more.
func (t *lease) expectsGrant(now Time) bool {
	return t.asked.want > t.grant.Granted && now.Sub(t.asked.at) < MaxWait
}

// leases is what an edge keeps for a strict counter.
type leases struct {
	terms    []lease
	calendar *Calendar
	held     int64   // by other edges, as of the last budget
	waiting  []int64 // the room that each waiting request needs, in no order
	wanted   int64   // the sum of waiting
	renew    bool    // the lease is running low
	doubt    bool    // what the last budget holds may have been freed since
	queued   bool    // the counter is in the ask queue
	askedAt  Time    // when the last ask went, unless there is news since
}

func (c *counter) ensureLeases() *leases {
	if c.leases == nil {
		c.leases = &leases{}
	}
	return c.leases
}

// term returns the lease that ends at end. The pointer is valid until the next call.
func (ls *leases) term(end Time) *lease {
	for i := range ls.terms {
		if ls.terms[i].grant.Term == end {
			return &ls.terms[i]
		}
	}
	ls.terms = append(ls.terms, lease{grant: Grant{Term: end}})
	return &ls.terms[len(ls.terms)-1]
}

// ended drops the leases that no longer matter, and reports whether nothing is left.
func (ls *leases) ended(l *Limit, now Time) bool {
	ls.terms = slices.DeleteFunc(ls.terms, func(t lease) bool { return l.horizon(t.grant.Term) <= now })
	return len(ls.terms) == 0 && len(ls.waiting) == 0 && !ls.queued
}

func (e *Edge) needsLease(cl *Claim) bool { return cl.Limit.leased() && !e.cfg.Alone && cl.Cost > 0 }

// coverLocked finds a lease for each strict claim, and returns Admitted if all have one.
func (e *Edge) coverLocked(claims []Claim, waited bool) Verdict {
	out := e.outage.Load()
	verdict := Admitted
	for i := range claims {
		cl := &claims[i]
		if !e.needsLease(cl) {
			continue
		}
		ls := cl.counter.ensureLeases()
		ls.calendar = cl.Calendar
		cl.term = cl.Limit.term(cl.counter.At, cl.Calendar)
		t := ls.term(cl.term)
		short := cl.Limit.room(cl.Cost) - t.available()
		switch {
		case out == nil && (short > 0 || !waited && short+ls.wanted > 0):
			verdict = Pending
		case short > 0 && (e.refuseOnOutage.Load() || !out.allows(cl, t, short)):
			return Unavailable
		}
	}
	return verdict
}

// spendLocked pays for a charge from the claim's lease. In an outage the edge takes what the lease lacks.
func (e *Edge) spendLocked(cl *Claim, ch *Charge, amount int64) {
	ls := cl.counter.leases
	t := ls.term(cl.term)
	t.taken += max(amount-t.available(), 0)
	t.spent += amount
	ch.Term, ch.Leased = cl.term, amount
	ahead := cl.Limit.ahead()
	low := 2*t.available() < ahead && !t.grant.Recall
	if low || amount < 0 && (t.grant.Recall || t.available() > ahead) || t.taken > t.grant.Taken {
		ls.renew = low
		e.asks.add(cl.Counter, ls)
	}
}

// settleLeaseLocked moves a change of cost through the lease that paid for the claim, if that is still current.
func (e *Edge) settleLeaseLocked(cl *Claim, ch *Charge, change int64) {
	l := cl.Limit
	switch {
	case cl.term <= ch.At || cl.counter.leases == nil:
	case change > 0:
		e.spendLocked(cl, ch, min(change, cl.counter.leases.term(cl.term).available()))
	// Sliding use may have expired and been leased out again by now, so a refund of it frees the counter alone.
	case change < 0 && (l.aligned() && cl.Cost <= l.Max || l.holdsPlace()):
		e.spendLocked(cl, ch, change)
	}
}

// idle returns what the lease holds that the edge should give back.
func (ls *leases) idle(l *Limit, t *lease, current bool) int64 {
	available := t.available()
	switch {
	case !current:
		return available
	case !t.grant.Recall:
		return max(available-ls.wanted-l.ahead(), 0)
	case slices.ContainsFunc(ls.waiting, func(room int64) bool { return room <= available }):
		return max(available-ls.wanted, 0)
	}
	return available // too little for any waiting request: pooled with other scraps, it may serve one
}

// ask returns what to tell the reconciler of one lease, and whether it must be repeated until answered.
func (ls *leases) ask(l *Limit, t *lease, current bool) (ask Ask, send, repeat bool) {
	ask = Ask{Limit: l, Term: t.grant.Term, Taken: t.taken, Returned: t.returned}
	repeat = t.taken > t.grant.Taken || t.returned > t.grant.Returned
	if !current || len(ls.waiting) == 0 && !ls.renew {
		return ask, repeat, repeat
	}
	available := t.available()
	used := t.grant.Granted - available
	ask.Want = used + min(ls.wanted+l.ahead(), l.Capacity())
	for _, room := range ls.waiting {
		if room > available && (ask.Need == 0 || used+room < ask.Need) {
			ask.Need = used + room
		}
	}
	return ask, true, repeat || len(ls.waiting) > 0
}
