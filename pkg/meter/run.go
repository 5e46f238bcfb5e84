package meter

import (
	"math"
	"time"
)

const (
	// runEvery is the longest that a rate limit's run goes unreported.
	runEvery = 500 * time.Millisecond
	// runShare is the part of a limit that one run may hold.
	runShare = 256
)

// A run is the short way through a busy counter with plenty of room. Admissions that would all join its newest slot are
// only added up, and later become one change to that slot and one charge. So they touch one cache line, and cost the log
// and the reconciler next to nothing.
//
// The verdicts are the same. The fleet hears of a run late, but only of a small part of a limit that is over half free.
// A quota's run goes with the next batch, as its events do: a killed edge must not leave the quota below the ledger.
type run struct {
	amount, room int32
	// until is when the newest slot stops taking admissions or the oldest expires, at reset.
	until, reset Time
}

// takes reports whether the claim can join the run.
func (c *counter) takes(cl *Claim, at Time) bool { return at < c.run.until && c.fits(cl) }

func (c *counter) fits(cl *Claim) bool { return cl.Cost <= int64(c.run.room) && cl.Limit == c.limit }

// beginRun lets admissions join the slot of the one just charged, if they may.
func (e *Edge) beginRun(c *counter, expiry Time) {
	l := c.limit
	room := min(l.Max/runShare, l.Max/2-c.Level, math.MaxInt32)
	if room <= 0 || len(c.Slots) < exactSlots && !l.aligned() || c.Debt > 0 || c.Open > 0 || l.holdsPlace() || l.Lockout > 0 ||
		!e.cfg.Alone && (l.leased() || l.Dearest > l.Max/4) {
		return
	}
	until := c.Slots[len(c.Slots)-1].Expiry
	if until != c.round(l, expiry) {
		return
	}
	if l.Kind == Sliding {
		until = until.Add(-l.Per)
	}
	c.run = run{room: int32(room), until: min(until, c.Slots[0].Expiry), reset: c.Slots[0].Expiry}
}

// joinRuns admits the claims if each has a handle to a run that takes it. That needs no shard, whose lock would have to
// come from another core's cache half of the time.
func (e *Edge) joinRuns(now Time, claims []Claim) (at Time, joined bool) {
	at, until, held := now, Time(math.MaxInt64), 0
	for ; held < len(claims) && claims[held].Handle != nil; held++ {
		cl := &claims[held]
		c := cl.Handle.counter.Load()
		if c == nil || !c.TryLock() {
			break
		}
		if cl.counter = c; !c.fits(cl) || e.enlists(cl) {
			until = math.MinInt64
		}
		at, until = max(at, c.floor(now)), min(until, c.run.until)
	}
	joined = held == len(claims) && at < until
	for i := range claims[:held] {
		cl := &claims[i]
		if joined {
			cl.joinRun(max(at, cl.counter.At))
			cl.describeRun()
		}
		cl.counter.Unlock()
	}
	return at, joined
}

// enlists reports whether joining the run puts it on its shard's list.
func (e *Edge) enlists(cl *Claim) bool { return cl.counter.run.amount == 0 && e.reports(cl.Limit) }

func (e *Edge) joinRunLocked(cl *Claim, at Time) {
	if cl.Cost != 0 && e.enlists(cl) {
		if s := e.table.shard(cl.Counter); cl.Limit.Kind.IsQuota() {
			s.quotaRuns = append(s.quotaRuns, cl.Counter)
		} else {
			s.rateRuns = append(s.rateRuns, cl.Counter)
		}
	}
	cl.joinRun(at)
}

func (cl *Claim) joinRun(at Time) {
	cl.Refused, cl.charged, cl.at, cl.term = false, true, at, 0
	if c := cl.counter; cl.Cost != 0 {
		c.At = at
		c.Level += cl.Cost
		c.run.amount += int32(cl.Cost)
		c.run.room -= int32(cl.Cost)
	}
}

func (cl *Claim) describeRun() {
	c := cl.counter
	cl.Used, cl.Remaining, cl.Reset = c.Level, cl.Limit.Max-c.Level, c.run.reset
}

// flushRunLocked writes the run so far to its slot and to the outbox. The run can go on.
func (e *Edge) flushRunLocked(id CounterID, c *counter) {
	if c.run.amount == 0 {
		return
	}
	newest := &c.Slots[len(c.Slots)-1]
	newest.Amount += int64(c.run.amount)
	ch := Charge{Counter: id, Limit: c.limit, At: c.At, Amount: int64(c.run.amount), Expiry: newest.Expiry}
	if c.limit.Kind == Sliding {
		ch.Expiry = c.limit.expiry(c.At, nil)
	}
	c.run.amount = 0
	e.reportLocked(&ch)
}

// endRunLocked must come before anything else reads the counter's slots or changes it.
func (e *Edge) endRunLocked(id CounterID, c *counter) {
	if c.run.until != 0 {
		e.flushRunLocked(id, c)
		c.run = run{}
		e.cfg.Wake()
	}
}

// Flush hands all the edge's use to [Edge.Drain]. Call it before the last batch is sealed.
func (e *Edge) Flush() {
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		if len(s.rateRuns)+len(s.quotaRuns) > 0 {
			e.flushRunsLocked(s, &s.rateRuns)
			e.flushRunsLocked(s, &s.quotaRuns)
			e.cfg.Wake()
		}
		s.Unlock()
	}
}

// flushRunsLocked empties one of the shard's lists of runs.
func (e *Edge) flushRunsLocked(s *shard, runs *[]CounterID) {
	for _, id := range *runs {
		if c := s.counters.get(id); c != nil {
			c.Lock()
			e.flushRunLocked(id, c)
			c.Unlock()
		}
	}
	*runs = (*runs)[:0]
}
