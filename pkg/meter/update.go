package meter

import "slices"

// Apply takes an update from the reconciler, and ownership of it. Requests that were waiting on its counters are
// decided again.
func (e *Edge) Apply(now Time, u *Update) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := &e.contact
	if u.Epoch < c.epoch || u.Epoch == c.epoch && u.Seq <= c.last {
		return
	}
	if u.Epoch > c.epoch || now.Sub(c.heard) > dropAfter/2 {
		e.doubtLastingUse()
	}
	if u.Epoch > c.epoch {
		c.epoch, c.whole = u.Epoch, 0
	}
	c.last, c.heard = u.Seq, now

	usable := u.Included.highest() >= e.unconfirmed.floor
	e.unconfirmed.release(u.Included.contains)
	wasGap := c.gap
	if c.gap = u.Prev > c.whole || !usable && len(u.Budgets) > 0; !c.gap {
		c.whole = u.Seq
	}
	loaded := u.Loaded && !c.gap || c.size > 0
	if loaded {
		c.rank, c.size = u.Rank, u.Size
	}
	if loaded && e.outage.Swap(nil) != nil || c.gap && !wasGap || !u.Loaded && len(u.Budgets) > 0 {
		c.due = 0
	}
	if len(u.Budgets) == 0 {
		return
	}

	budgets := make(map[CounterID]*Budget, len(u.Budgets))
	for i := range u.Budgets {
		b := &u.Budgets[i]
		b.Use.rebase(b.Limit, now)
		budgets[b.Counter] = b
	}
	if usable {
		e.unconfirmed.replay(budgets)
	}
	for i := range u.Budgets {
		e.applyBudget(&u.Budgets[i], usable)
	}
	e.retryWaitersLocked(now, func(w *waiter) bool {
		return slices.ContainsFunc(w.claims, func(cl Claim) bool { return budgets[cl.Counter] != nil })
	})
}

// doubtLastingUse asks again for each counter that has requests in flight or is a spent quota. The reconciler may have
// emptied and forgotten it, and the edge would never find out: such use does not soon expire, and refusals are local.
func (e *Edge) doubtLastingUse() {
	e.queueEach(func(c *counter) bool {
		l := c.limit
		lasts := c.Open > 0 || l.Kind.IsQuota() && c.Level > 0 && c.free(l) < max(l.Dearest, 1)
		if lasts {
			c.ensureLeases().doubt = true
		}
		return lasts
	})
}

func (e *Edge) applyBudget(b *Budget, usable bool) {
	s := e.table.shard(b.Counter)
	s.Lock()
	defer s.Unlock()
	c := s.counterLocked(b.Counter, b.Limit)
	c.Lock()
	defer c.Unlock()
	if usable {
		e.endRunLocked(b.Counter, c)
		for i := range s.outbox {
			if s.outbox[i].Counter == b.Counter {
				b.Use.apply(&s.outbox[i])
			}
		}
		b.Use.advance(b.Limit, c.At)
		c.Use, c.limit = b.Use, b.Limit
	}
	if c.leases == nil && b.Held == 0 && len(b.Grants) == 0 {
		return
	}
	ls := c.ensureLeases()
	ls.held, ls.doubt = b.Held, ls.doubt && !usable
	for _, g := range b.Grants {
		t := ls.term(g.Term)
		if g.Granted > t.grant.Granted {
			ls.askedAt = 0
		}
		// A reconciler that lost its state states less than it did, which takes nothing back.
		g.Granted = max(g.Granted, t.grant.Granted)
		if t.grant = g; g.Recall || t.available() > b.Limit.ahead() || t.taken > g.Taken || t.returned > g.Returned {
			e.asks.add(b.Counter, ls)
		}
	}
}
