package meter

import (
	"maps"
	"slices"
	"time"
)

const (
	// lateGrace is how long after its expiry a charge still counts. It bounds the debt that an outage can leave.
	lateGrace = 2 * time.Second
	// maxLead is how far ahead of the reconciler's clock an edge's may move a counter.
	maxLead = time.Second
	// maxSwept is about the most counters that one Sweep visits, so that it holds no lease up for long.
	maxSwept = 200_000
	// bootMemory is how long the batches of a silent boot are remembered, since its spool may yet be replayed.
	bootMemory = 400 * 24 * time.Hour
)

// A Reconciler holds the fleet's counters. It takes charges from the log and reports from edges, and gives back budgets
// and leases. It is not safe for concurrent use.
//
// To start one, [Reconciler.Restore] the last snapshot and each journal entry since, replay the log from the snapshot's
// position through [Reconciler.Charge], and call [Reconciler.Start].
type Reconciler struct {
	epoch, updates uint64
	heard          Time // the latest report from any edge
	tallies        [shardCount]index[tally]
	swept          int // the shard that was swept last
	boots          map[EdgeID]*Boot
	peers          []*peer         // in order of id
	gone           map[EdgeID]Time // edges that have left for good, and when
	contended      idSet           // counters with asks to serve
	journal        State
	regroup        regroup
}

// A tally is the fleet's use of one counter. For a strict limit, Use plus what its leases have outstanding never
// exceeds the limit, outages and late costs aside.
type tally struct {
	Use
	limit   *Limit
	rows    []row
	serving []EdgeID
	// everyone is set while edges that do not serve the subject hold a budget which they must hear the end of.
	everyone bool
}

// A Boot is the batches of one edge that have been counted.
type Boot struct {
	Edge    EdgeID
	Batches Ranges
	Latest  Time
}

// NewReconciler returns a Reconciler with no state.
func NewReconciler() *Reconciler {
	return &Reconciler{boots: map[EdgeID]*Boot{}, gone: map[EdgeID]Time{}}
}

// Start makes the reconciler the active one. Its epoch must be above that of every earlier reconciler.
func (r *Reconciler) Start(now Time, epoch uint64) {
	r.epoch = epoch
	for _, p := range r.peers {
		p.heard = now
	}
	r.beginRegroup(now, now)
}

func (r *Reconciler) find(id CounterID) *tally { return r.tallies[id%shardCount].get(id) }

func (r *Reconciler) tally(id CounterID, l *Limit) (t *tally, isNew bool) {
	if t = r.find(id); t != nil {
		return t, false
	}
	t = &tally{limit: l}
	r.tallies[id%shardCount].add(id, t)
	return t, true
}

// adoptLimit moves the counter to a rule that keeps use made at the given time until expiry. A lease that a lost edge
// stranded counts as use, but cannot be shortened with the rest, so a rule with shorter terms writes it off.
func (r *Reconciler) adoptLimit(t *tally, l *Limit, at, expiry Time) {
	if !l.expiresLike(t.limit) {
		for i := range t.rows {
			if w := &t.rows[i]; w.Term > expiry && r.peer(w.Edge) == nil {
				w.Spent += w.outstanding()
			}
		}
	}
	t.adopt(t.limit, l, at, expiry)
	t.limit = l
}

// Charge counts the charges of one batch from the log, unless it has counted that batch before. It may change them.
func (r *Reconciler) Charge(now Time, edge EdgeID, seq uint64, charges []Charge) {
	boot := r.boots[edge]
	if boot == nil {
		boot = &Boot{Edge: edge}
		r.boots[edge] = boot
	}
	if boot.Latest = now; !boot.Batches.add(seq) {
		return
	}
	for i := range charges {
		r.charge(now, edge, &charges[i])
	}
}

func (r *Reconciler) charge(now Time, edge EdgeID, c *Charge) {
	if lead := c.At.Sub(now); lead > maxLead {
		if c.At = now; !c.Limit.Kind.IsQuota() {
			c.Expiry = min(c.Expiry, c.Limit.expiry(now, nil))
		}
	}
	if c.Expiry.Add(lateGrace) < now && (c.Amount > 0 || c.Whole) {
		if c.Amount, c.Whole = 0, false; c.Open == 0 && c.Leased == 0 {
			return
		}
	}
	t, isNew := r.tally(c.Counter, c.Limit)
	if c.Whole || c.Limit.Afterwards && c.Amount > 0 {
		r.adoptLimit(t, c.Limit, c.At, c.Expiry)
	}
	if c.Open != 0 {
		// The edge may be freeing a place that was freed for it while it was silent.
		row := t.row(edge, 0)
		c.Open = max(c.Open, -row.Open)
		row.Open += c.Open
	}
	if c.Leased != 0 {
		t.row(edge, c.Term).Spent += c.Leased
	}
	t.apply(c)
	// An edge that has every budget works out the effect of its own charges, so a lone edge is sent nothing.
	// A lockout is the exception, since stranded leases in its view could start one early.
	except := edge
	if t.join(edge) && !isNew || c.Limit.Lockout > 0 {
		except = 0
	}
	r.announce(c.Counter, t, except)
}

// join reports whether the edge is new to the subject.
func (t *tally) join(edge EdgeID) bool {
	if slices.Contains(t.serving, edge) {
		return false
	}
	t.serving = append(t.serving, edge)
	return true
}

// near reports whether an edge that knew nothing of the counter could decide differently from one that did.
// That is always so for use reported afterwards, since an edge can serve the subject without ever charging it.
func (t *tally) near() bool {
	spare := t.spare()
	return t.limit.Afterwards || 2*spare < t.limit.Capacity() || spare < t.limit.room(t.limit.Dearest)
}

// announce queues the counter's budget for the edges that need it, but one.
func (r *Reconciler) announce(id CounterID, t *tally, except EdgeID) {
	near := t.near()
	everyone := near || t.everyone
	t.everyone = near || t.everyone && t.Open > 0
	for _, p := range r.peers {
		if p.id != except && (everyone || slices.Contains(t.serving, p.id)) {
			p.dirty.add(id)
		}
	}
}

// Sweep forgets what has expired, and frees the places held by edges that are gone. Call it about once a second.
func (r *Reconciler) Sweep(now Time) {
	before := now.Add(-lateGrace)
	var freed []CounterID
	for n, visited := 0, 0; n < shardCount && visited < maxSwept; n++ {
		r.swept = (r.swept + 1) % shardCount
		visited += r.tallies[r.swept].sweep(now, func(id CounterID, t *tally) bool {
			t.serving = slices.DeleteFunc(t.serving, func(edge EdgeID) bool { return r.peer(edge) == nil })
			if r.sweepRows(t, before) {
				freed = append(freed, id)
				return false
			}
			return len(t.rows) == 0 && t.end(t.limit) <= before
		})
	}
	for _, id := range freed {
		r.announce(id, r.find(id), 0)
	}
	maps.DeleteFunc(r.gone, func(_ EdgeID, left Time) bool { return now.Sub(left) > time.Minute })
	maps.DeleteFunc(r.boots, func(_ EdgeID, b *Boot) bool { return now.Sub(b.Latest) > bootMemory })
}

// Peek returns the fleet's use of a counter as of now. Leases that are not spent are no part of it.
func (r *Reconciler) Peek(now Time, id CounterID) Record {
	t := r.find(id)
	if t == nil {
		return Record{Counter: id, Limit: unused}
	}
	u := t.clone()
	u.advance(t.limit, now)
	return Record{Counter: id, Expires: u.end(t.limit), Limit: *t.limit, Use: u}
}

// Len returns the number of counters and of edges.
func (r *Reconciler) Len() (counters, edges int) {
	for i := range r.tallies {
		counters += r.tallies[i].len
	}
	return counters, len(r.peers)
}
