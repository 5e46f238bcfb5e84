package meter

import "slices"

// A waiter is a request that is waiting for a lease.
type waiter struct {
	claims []Claim
	since  Time
	done   func(Decision)
}

// Await decides a request that [Edge.Admit] left Pending. It calls done exactly once, with any verdict but Pending:
// at once, or from [Edge.Apply], [Edge.Poll] or [Edge.Lost] within MaxWait. The claims belong to the Edge until then.
// done must not block or call the Edge.
func (e *Edge) Await(now Time, claims []Claim, done func(Decision)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	set := e.table.lock(claims)
	d := e.decideLocked(now, claims, false)
	if d.Verdict == Pending {
		e.eachLeaseLocked(claims, func(ls *leases, cl *Claim, room int64) {
			ls.waiting = append(ls.waiting, room)
			ls.wanted += room
			// The first to wait asks at once. Those behind it join the next ask, when the answer comes.
			if len(ls.waiting) == 1 {
				ls.askedAt = 0
				e.asks.poke()
			}
			e.asks.add(cl.Counter, ls)
		})
	}
	e.table.unlock(set)
	if d.Verdict == Pending {
		e.waiters = append(e.waiters, &waiter{claims: claims, since: now, done: done})
		return
	}
	e.cfg.Wake()
	done(d)
}

func (e *Edge) eachLeaseLocked(claims []Claim, f func(ls *leases, cl *Claim, room int64)) {
	for i := range claims {
		if cl := &claims[i]; e.needsLease(cl) {
			f(cl.counter.leases, cl, cl.Limit.room(cl.Cost))
		}
	}
}

// overdue reports whether the next poll would come too late for the waiter.
func (w *waiter) overdue(now Time) bool { return now.Sub(w.since) >= MaxWait-2*PollEvery }

// retryWaitersLocked decides again, in order of arrival, the waiting requests that pick chooses.
func (e *Edge) retryWaitersLocked(now Time, pick func(*waiter) bool) {
	e.waiters = slices.DeleteFunc(e.waiters, func(w *waiter) bool {
		if !pick(w) {
			return false
		}
		set := e.table.lock(w.claims)
		d := e.decideLocked(now, w.claims, true)
		if d.Verdict == Pending && w.overdue(now) {
			d.Verdict = Unavailable
		}
		if d.Verdict != Pending {
			e.eachLeaseLocked(w.claims, func(ls *leases, _ *Claim, room int64) {
				last := len(ls.waiting) - 1
				ls.waiting[slices.Index(ls.waiting, room)] = ls.waiting[last]
				ls.waiting = ls.waiting[:last]
				ls.wanted -= room
			})
		}
		e.table.unlock(set)
		if d.Verdict == Pending {
			return false
		}
		e.cfg.Wake()
		w.done(d)
		return true
	})
}
