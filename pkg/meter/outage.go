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
	if l.term(o.heard, cl.Calendar) == cl.term {
		spare -= c.leases.held
		// An edge with no lease is told of a counter only once less than half remains, so half is all it can count on.
		if t.grant.Granted == 0 {
			spare = min(spare, l.Max/2)
		}
	}
	return max(spare+o.size-1-o.rank, 0) / o.size
}
