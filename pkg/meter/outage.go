package meter

// An outage is one spell without the reconciler. It holds what the edge last knew of the fleet.
type outage struct {
	heard      Time
	rank, size int64 // size is 0 if the edge has never been loaded
}

// SetRefuseOnOutage says what a strict limit does in an outage once its lease is spent: answer Unavailable, or, by
// default, spend this edge's share of the remainder.
func (e *Edge) SetRefuseOnOutage(refuse bool) { e.refuseOnOutage.Store(refuse) }

// Away reports whether the edge is out of touch with the reconciler. No request waits while it is.
func (e *Edge) Away() bool { return e.outage.Load() != nil }

// Lost tells the edge that the reconciler is out of reach, when that is known before silence would show it.
func (e *Edge) Lost(now Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.loseLocked(now)
}

func (e *Edge) loseLocked(now Time) {
	if e.Away() {
		return
	}
	c := &e.contact
	e.outage.Store(&outage{heard: c.heard, rank: c.rank, size: c.size})
	c.due = 0
	e.retryWaitersLocked(now, func(*waiter) bool { return true })
}

// allows reports whether the edge may grant itself amount more.
func (o *outage) allows(cl *Claim, t *lease, amount int64) bool {
	if o.size == 0 {
		return false // with no budgets, any share would be a fresh quota
	}
	l := cl.Limit
	if o.size == 1 && cl.counter.leases.held == 0 {
		return true // the edge's own counter is the whole truth
	}
	if t.outage != o {
		t.outage, t.allowance = o, t.taken+o.share(cl, t)
		if !l.Kind.IsQuota() {
			t.allowance = max(t.allowance, t.taken+amount) // a small rate limit still lets one call through each edge
		}
	}
	return t.taken+amount <= t.allowance
}

// share returns this edge's part of one term. The edges' shares of a quota add up to no more than its remainder.
func (o *outage) share(cl *Claim, t *lease) int64 {
	l, c := cl.Limit, cl.counter
	if !l.Kind.IsQuota() {
		windows := int64(1)
		if l.Kind.IsRate() && !l.aligned() {
			windows = int64(l.termLength() / l.Per)
		}
		return (l.Max + o.size - 1) / o.size * windows
	}
	spare := c.free(l) - t.available()
	if l.expiry(o.heard, cl.Calendar) == l.expiry(c.At, cl.Calendar) {
		spare -= c.leases.held
		// An edge with no lease is told of a counter only once less than half remains, so half is all it can count on.
		if t.grant.Granted == 0 {
			spare = min(spare, l.Max/2)
		}
	}
	// An outage under load catches grants on their way. The other edges share a remainder that still includes those of
	// this edge, so it gives them up from its own part.
	return max(max(spare+o.size-1-o.rank, 0)/o.size-t.asked.unheard(o.heard, t.grant.Granted), 0)
}

// recentAsks bounds the part of a lease that the other edges may not have heard of. Any edge that is still in touch
// outageAfter later has heard. Amounts are totals over the lease's life.
type recentAsks struct {
	at   Time
	want int64
	// old had been granted at least outageAfter before at. next takes its place when it is as old.
	old, next int64
	nextAt    Time
}

func (a *recentAsks) note(now Time, want, granted int64) {
	switch {
	case now.Sub(a.at) > outageAfter:
		*a = recentAsks{old: granted, next: granted, nextAt: now}
	case now.Sub(a.nextAt) > outageAfter:
		a.old, a.next, a.nextAt = a.next, granted, now
	}
	a.at, a.want = now, max(a.want, want)
}

// unheard includes what was asked for and never arrived: it may be in the journal, and arrive after the outage.
func (a *recentAsks) unheard(lastUpdate Time, granted int64) int64 {
	if lastUpdate.Sub(a.at) > outageAfter {
		return 0
	}
	return max(a.want, granted) - a.old
}
