package meter

import (
	"sync"
	"sync/atomic"
)

// An EdgeID names one run of one edge. It is the boot of that edge's batches.
type EdgeID = uint64

// EdgeConfig configures an [Edge].
type EdgeConfig struct {
	// ID must be random, and new for each run.
	ID EdgeID
	// Alone says that there is no fleet: every limit is decided exactly, at once.
	Alone bool
	// Wake, if set, is called when there are charges for [Edge.Drain]. It must not block or call the Edge.
	Wake func()
}

// An Edge decides requests from its own memory. It is safe for concurrent use. A decision locks only its counters
// and, unless they are all in runs, their shards.
type Edge struct {
	table table
	cfg   EdgeConfig

	refuseOnOutage atomic.Bool
	// outage is set while the reconciler is out of reach, as it is until the first update.
	outage atomic.Pointer[outage]
	asks   askQueue

	// mu guards the rest. It is taken before any shard, and never by a decision that does not wait.
	mu          sync.Mutex
	unconfirmed unconfirmed
	waiters     []*waiter
	contact     contact
}

// NewEdge returns an Edge with no use.
func NewEdge(cfg EdgeConfig) *Edge {
	if cfg.Wake == nil {
		cfg.Wake = func() {}
	}
	e := &Edge{cfg: cfg}
	if !cfg.Alone {
		e.outage.Store(&outage{})
	}
	return e
}

// Admit charges all of the claims or none, and fills in their answers. Their counters must be distinct.
// It does not allocate once the counters exist.
func (e *Edge) Admit(now Time, claims []Claim) Decision {
	if at, joined := e.joinRuns(now, claims); joined {
		return Decision{Admitted, at}
	}
	set := e.table.lock(claims)
	d := e.decideLocked(now, claims, false)
	e.table.unlock(set)
	if d.Verdict == Admitted {
		e.cfg.Wake()
	}
	return d
}

// decideLocked is the one decision. A request that has waited its turn may spend what was leased for those waiting.
func (e *Edge) decideLocked(now Time, claims []Claim, waited bool) Decision {
	d := Decision{Verdict: Admitted, At: now}
	for i := range claims {
		cl := &claims[i]
		cl.counter = e.table.findLocked(cl)
		if cl.holds = cl.counter.handled && !holdAny(claims[:i], cl.counter); cl.holds {
			cl.counter.Lock()
		}
		d.At = max(d.At, cl.counter.floor(now))
	}
	leased := false
	for i := range claims {
		cl := &claims[i]
		cl.charged, cl.term, cl.Refused = false, 0, false
		if cl.inRun = cl.counter.takes(cl, d.At); cl.inRun {
			continue
		}
		e.endRunLocked(cl.Counter, cl.counter)
		if c := cl.counter; c.limit != cl.Limit && c.Level > 0 && !cl.Limit.expiresLike(c.limit) {
			e.reportRuleLocked(cl, max(d.At, c.At))
		}
		cl.counter.moveTo(cl, d.At)
		cl.Refused = cl.Limit.room(cl.Cost) > max(cl.counter.free(cl.Limit), 0)
		if cl.Refused && !cl.Limit.Shadow {
			d.Verdict = Refused
		}
		leased = leased || e.needsLease(cl)
	}
	if leased && d.Verdict == Admitted {
		d.Verdict = e.coverLocked(claims, waited)
	}
	for i := range claims {
		cl := &claims[i]
		if d.Verdict == Admitted && !cl.Refused {
			e.admitLocked(cl, max(d.At, cl.counter.At))
		}
		cl.describe()
	}
	for i := range claims {
		if claims[i].holds {
			claims[i].counter.Unlock()
		}
	}
	return d
}

// holdAny keeps two claims on one counter, which are the caller's fault, from hanging the edge.
func holdAny(claims []Claim, c *counter) bool {
	for i := range claims {
		if claims[i].holds && claims[i].counter == c {
			return true
		}
	}
	return false
}

// floor returns the earliest instant of a decision that involves the counter. A quota that was last used under a clock
// far ahead waits there for its period to end, and must not take the request's other counters with it, or their time would
// stand still too.
func (c *counter) floor(now Time) Time {
	if c.At.Sub(now) > maxSkew && c.limit.Kind.IsQuota() {
		return now
	}
	return c.At
}

func (e *Edge) admitLocked(cl *Claim, at Time) {
	if cl.inRun {
		e.joinRunLocked(cl, at)
		return
	}
	if cl.charged, cl.at = true, at; cl.Cost == 0 {
		return
	}
	l := cl.Limit
	expiry := l.expiry(at, cl.Calendar)
	ch := Charge{Counter: cl.Counter, Limit: l, At: at, Amount: cl.Cost, Expiry: expiry, Whole: true}
	if l.holdsPlace() {
		ch.Amount, ch.Open = 0, cl.Cost
	}
	if cl.term != 0 {
		e.spendLocked(cl, &ch, l.room(cl.Cost))
	}
	cl.counter.apply(&ch)
	e.reportLocked(&ch)
	e.beginRun(cl.counter, expiry)
}

// reports says whether anything outside the edge must hear of the limit's use.
//
//go:noinline
func (e *Edge) reports(l *Limit) bool { return !e.cfg.Alone || l.durable() }

func (e *Edge) reportLocked(ch *Charge) {
	if e.reports(ch.Limit) {
		s := e.table.shard(ch.Counter)
		s.outbox = append(s.outbox, *ch)
	}
}

// reportRuleLocked tells of a rule that may shorten the counter's use. If the request is refused nothing else would, and
// the reconciler or the store would keep that use for a second window.
func (e *Edge) reportRuleLocked(cl *Claim, at Time) {
	e.reportLocked(&Charge{Counter: cl.Counter, Limit: cl.Limit, At: at, Expiry: cl.Limit.expiry(at, cl.Calendar), Whole: true})
	e.cfg.Wake()
}

// describe fills in the claim's answer from its counter.
func (cl *Claim) describe() {
	if cl.inRun {
		cl.describeRun()
		return
	}
	c, l := cl.counter, cl.Limit
	cl.Used, cl.Remaining = c.Total(), max(c.free(l), 0)
	need := cl.Remaining + 1
	if cl.Refused {
		need = l.room(cl.Cost)
	}
	var frees bool
	if cl.Reset, frees = c.freeAt(l, need); !frees {
		cl.Reset = max(l.expiry(c.At, cl.Calendar), c.At.Add(unknownWait))
	}
}

// Settle gives an admitted claim its final amount. For most limits that is the true cost: less than Cost is a refund,
// and more is owed. A Deferred or Concurrent claim must always be settled, to free its place: with Cost if it is to
// count, else with 0. A claim that was refused, or is settled already, is left alone.
func (e *Edge) Settle(now Time, cl *Claim, amount int64) {
	l := cl.Limit
	if !cl.charged || amount == cl.Cost && !l.holdsPlace() {
		return
	}
	s := e.table.shard(cl.Counter)
	s.Lock()
	c := e.table.findLocked(cl)
	c.Lock()
	e.endRunLocked(cl.Counter, c)
	c.advance(c.limit, now)
	ch := Charge{Counter: cl.Counter, Limit: l, At: c.At, Amount: amount - cl.Cost, Expiry: l.expiry(cl.at, cl.Calendar)}
	if l.holdsPlace() {
		ch.Amount, ch.Open = amount, -cl.Cost
	}
	// A quota's excess belongs to the period that admitted the request, as its event does.
	if l.holdsPlace() || ch.Amount > 0 && !l.Kind.IsQuota() {
		ch.Expiry = l.expiry(c.At, cl.Calendar)
	}
	if cl.counter = c; cl.term != 0 {
		e.settleLeaseLocked(cl, &ch, amount-cl.Cost)
	}
	c.apply(&ch)
	e.reportLocked(&ch)
	c.Unlock()
	s.Unlock()
	cl.charged = false
	e.cfg.Wake()
}

// Peek fills in the claim's Used, Remaining and Reset, and charges nothing.
func (e *Edge) Peek(now Time, cl *Claim) {
	s := e.table.shard(cl.Counter)
	s.Lock()
	defer s.Unlock()
	cl.counter, cl.inRun = e.table.findLocked(cl), false
	cl.counter.Lock()
	defer cl.counter.Unlock()
	e.endRunLocked(cl.Counter, cl.counter)
	cl.counter.moveTo(cl, now)
	cl.describe()
}

// ID returns the edge's id.
func (e *Edge) ID() EdgeID { return e.cfg.ID }
