package meter

import (
	"sync"
)

// maxAsks bounds the asks of one report, to keep it within a message.
const maxAsks = 2048

// contact is an edge's side of its conversation with the reconciler.
type contact struct {
	reports     uint64
	due         Time // of the next heartbeat
	flushed     Time // when runs were last reported
	heard       Time
	epoch, last uint64 // of the latest update
	whole       uint64
	gap         bool
	rank, size  int64
	leaving     bool
}

// An askQueue lists the counters whose leases may need a word with the reconciler.
type askQueue struct {
	sync.Mutex // taken after a shard's lock
	ids        []CounterID
	backlog    []CounterID // guarded by the edge's lock alone
	notify     func()
}

func (q *askQueue) add(id CounterID, ls *leases) {
	if ls.queued {
		return
	}
	ls.queued = true
	q.Lock()
	q.ids = append(q.ids, id)
	q.Unlock()
	q.poke()
}

func (q *askQueue) poke() {
	q.Lock()
	defer q.Unlock()
	if q.notify != nil {
		q.notify()
	}
}

// Notify sets a function to call when [Edge.Poll] has something to send. It must not block or call the Edge.
func (e *Edge) Notify(f func()) {
	e.asks.Lock()
	defer e.asks.Unlock()
	e.asks.notify = f
}

// Leave makes the edge return all its leases. It has done so once a report is Gone.
func (e *Edge) Leave() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.contact.leaving = true
	e.Flush()
	e.queueEach(func(c *counter) bool { return c.leases != nil })
}

// queueEach queues an ask for each counter that pick chooses.
func (e *Edge) queueEach(pick func(*counter) bool) {
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		for id, c := range s.counters.all {
			c.Lock()
			if pick(c) {
				c.leases.askedAt = 0
				e.asks.add(id, c.leases)
			}
			c.Unlock()
		}
		s.Unlock()
	}
}

// Poll ends overdue waits and returns the report to send now, or nil. Call it after [Edge.Apply], when notified, and
// every PollEvery.
func (e *Edge) Poll(now Time) *Report {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := &e.contact
	if now.Sub(c.flushed) >= runEvery-PollEvery {
		c.flushed = now
		e.Flush()
	}
	if len(e.waiters) > 0 && e.waiters[0].overdue(now) {
		if now.Sub(c.heard) > MaxWait/2 {
			e.loseLocked(now)
		}
		e.retryWaitersLocked(now, func(w *waiter) bool { return w.overdue(now) })
	}
	if now.Sub(c.heard) > outageAfter {
		e.loseLocked(now)
	}
	away := e.Away()
	if away && now < c.due {
		return nil
	}
	r := &Report{Edge: e.cfg.ID, At: now, Epoch: c.epoch, Whole: c.whole, Gap: c.gap, Away: away, Heard: c.heard, Clear: !away}
	unsettled := e.collectAsksLocked(r)
	r.Gone = c.leaving && !unsettled
	if len(r.Asks) == 0 && !r.Gone && now < c.due {
		return nil
	}
	c.reports++
	r.Seq = c.reports
	c.due = now.Add(heartbeat)
	if !r.Clear && !away || c.gap {
		c.due = now.Add(resendAfter)
	}
	return r
}

// collectAsksLocked adds the asks that are due to the report, and reports whether any counter is still unsettled.
// What does not fit goes to the backlog, which yields to the queue so that it holds up no waiting request.
func (e *Edge) collectAsksLocked(r *Report) bool {
	q := &e.asks
	q.Lock()
	ids := q.ids
	q.ids = nil
	q.Unlock()
	again := ids[:0]
	collect := func(ids []CounterID) (rest []CounterID) {
		for i, id := range ids {
			if len(r.Asks) >= maxAsks {
				return ids[i:]
			}
			s := e.table.shard(id)
			s.Lock()
			c := s.counters.get(id)
			c.Lock()
			if c.leases.queued = c.report(id, r, e.contact.leaving); c.leases.queued {
				again = append(again, id)
			}
			c.Unlock()
			s.Unlock()
		}
		return nil
	}
	rest := collect(ids)
	q.backlog = append(collect(q.backlog), rest...)
	r.Clear = r.Clear && len(q.backlog) == 0
	q.Lock()
	defer q.Unlock()
	q.ids = append(again, q.ids...)
	return len(q.ids)+len(q.backlog) > 0
}

// report gives back what is idle and adds the counter's asks, if they are due. It returns whether to look again.
func (c *counter) report(id CounterID, r *Report, leaving bool) (again bool) {
	ls, l := c.leases, c.limit
	at := max(r.At, c.At)
	ls.ended(l, at)
	term := l.term(at, ls.calendar)
	if len(ls.waiting) > 0 {
		ls.term(term)
	}
	if !r.Away {
		for i := range ls.terms {
			t := &ls.terms[i]
			if idle := ls.idle(l, t, t.grant.Term == term && !leaving); idle > 0 {
				t.returned += idle
				ls.askedAt = 0
			}
		}
	}
	due := r.At.Sub(ls.askedAt) >= resendAfter
	for i := range ls.terms {
		t := &ls.terms[i]
		ask, send, repeat := ls.ask(l, t, t.grant.Term == term && !leaving && !r.Away)
		r.Clear = r.Clear && t.taken == t.grant.Taken
		again = again || repeat || send && !due || r.Away && t.available() > 0 && (leaving || t.available() > l.ahead())
		again = again || leaving && t.expectsGrant(r.At)
		if send && due {
			ask.Counter = id
			r.Asks = append(r.Asks, ask)
			ls.askedAt = r.At
			if ask.Want > 0 {
				t.asked.note(r.At, ask.Want, t.grant.Granted)
			}
		}
	}
	if ls.doubt && due {
		r.Asks, ls.askedAt = append(r.Asks, Ask{Counter: id, Limit: l}), r.At
	}
	ls.renew = ls.renew && !due
	return again || ls.doubt
}
