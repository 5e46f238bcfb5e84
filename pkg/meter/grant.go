package meter

import (
	"cmp"
	"slices"
)

// A LeaseRecord is the reconciler's account of one edge's lease. With Term 0 it holds only Open.
type LeaseRecord struct {
	Edge                     EdgeID
	Term                     Time
	Granted, Taken, Returned int64
	// Spent and Open are sums over the log. Spent includes what was written off at a change of rule.
	Spent, Open int64
}

type row struct {
	LeaseRecord
	need, want int64
	since      Time // when the edge began to need
	askedAt    Time
	recalled   Time // when the recall began, or 0
	reminded   Time // when it was last sent
}

// outstanding is what the edge may have spent, or may yet spend, beyond what the log shows.
func (w *row) outstanding() int64 { return max(w.Granted+w.Taken-w.Returned-w.Spent, 0) }

// row returns an edge's row for a term. The pointer is valid until the next call.
func (t *tally) row(edge EdgeID, term Time) *row {
	for i := range t.rows {
		if w := &t.rows[i]; w.Edge == edge && w.Term == term {
			return w
		}
	}
	t.rows = append(t.rows, row{LeaseRecord: LeaseRecord{Edge: edge, Term: term}})
	return &t.rows[len(t.rows)-1]
}

// holds returns what the row keeps from others at the counter's time.
func (t *tally) holds(w *row) int64 {
	if n := w.outstanding(); n > 0 && t.limit.horizon(w.Term) > t.At {
		return n
	}
	return 0
}

// spare returns what is neither used nor leased.
func (t *tally) spare() int64 {
	spare := t.free(t.limit)
	for i := range t.rows {
		spare -= t.holds(&t.rows[i])
	}
	return spare
}

func (r *Reconciler) ask(now Time, p *peer, at Time, a *Ask) {
	p.dirty.add(a.Counter)
	if a.Term == 0 {
		return
	}
	t, _ := r.tally(a.Counter, a.Limit)
	t.join(p.id)
	if a.Want > 0 {
		expiry := a.Term
		if a.Limit.Kind != Day && a.Limit.Kind != Month { // only those need the edge's calendar
			expiry = a.Limit.expiry(at, nil)
		}
		r.adoptLimit(t, a.Limit, at, expiry)
		t.advance(t.limit, at)
		r.contended.add(a.Counter)
	}
	w := t.row(p.id, a.Term)
	if w.need <= w.Granted {
		w.since = now
	}
	w.need, w.want, w.askedAt = a.Need, a.Want, now
	if a.Taken > w.Taken || a.Returned > w.Returned {
		w.Taken, w.Returned = max(w.Taken, a.Taken), max(w.Returned, a.Returned)
		r.record(a.Counter, t, w)
	}
}

// record journals a change to a lease. The journal is durable before any edge hears of the change.
func (r *Reconciler) record(id CounterID, t *tally, w *row) {
	lease := w.LeaseRecord
	lease.Spent, lease.Open = 0, 0
	r.journal.Counters = append(r.journal.Counters, CounterRecord{Counter: id, Limit: t.limit, Leases: []LeaseRecord{lease}})
	r.announce(id, t, 0)
}

// serve grants what it can of a counter's asks, and reports whether some edge is still in need.
func (r *Reconciler) serve(now Time, id CounterID, t *tally) (needed bool) {
	var asking []*row
	for i := range t.rows {
		w := &t.rows[i]
		if now.Sub(w.askedAt) > MaxWait || w.Term <= t.At || w.want <= w.Granted {
			w.need, w.want = 0, 0
		} else {
			asking = append(asking, w)
		}
	}
	slices.SortStableFunc(asking, func(a, b *row) int { return cmp.Compare(a.since, b.since) })

	// Needs come first, oldest first; then wants, unless a need is left that recalls could meet.
	spare := t.spare()
	gifts := make([]int64, len(asking))
	recall := false
	for i, w := range asking {
		switch short := w.need - w.Granted; {
		case short <= 0:
		case short <= spare:
			gifts[i] = short
			spare -= short
		default:
			needed = true
			recall = recall || short <= t.free(t.limit)
		}
	}
	for i, w := range asking {
		if w.need <= w.Granted+gifts[i] {
			if !recall && spare > 0 {
				extra := min(w.want-w.Granted-gifts[i], spare)
				gifts[i] += extra
				spare -= extra
			}
			w.need, w.want = 0, 0
		}
		if gifts[i] > 0 {
			w.Granted += gifts[i]
			w.recalled = 0
			r.record(id, t, w)
		}
	}
	if recall {
		r.recall(now, id, t)
	}
	return needed
}

// recall asks every holder for what it has idle. Those in need are asked too, since a scrap is no use to them.
func (r *Reconciler) recall(now Time, id CounterID, t *tally) {
	for i := range t.rows {
		w := &t.rows[i]
		if t.holds(w) == 0 {
			w.recalled = 0
			continue
		}
		if w.recalled == 0 {
			w.recalled, w.reminded = now, 0
		}
		if p := r.peer(w.Edge); p != nil && now.Sub(w.reminded) >= resendAfter {
			w.reminded = now
			p.dirty.add(id)
		}
	}
}

// budget returns the counter as one edge must see it.
func (r *Reconciler) budget(now Time, id CounterID, edge EdgeID) Budget {
	t := r.find(id)
	if t == nil {
		return Budget{Counter: id, Limit: &unused}
	}
	if t.near() || t.Open > 0 && !slices.Contains(t.serving, edge) {
		t.everyone = true
	}
	b := Budget{Counter: id, Limit: t.limit, Use: t.Use}
	for i := range t.rows {
		w := &t.rows[i]
		held := t.holds(w)
		if held == 0 {
			w.recalled = 0
		}
		switch {
		case w.Term == 0:
		case w.Edge == edge:
			b.Grants = append(b.Grants, Grant{w.Term, w.Granted, w.Taken, w.Returned, w.recalled != 0})
		case held == 0:
		case w.recalled == 0 || now.Sub(w.recalled) < strandAfter && r.peer(w.Edge) != nil:
			b.Held += held
		case t.limit.Kind == Bucket:
			b.Use.Level += held
		default:
			b.Use = b.Use.clone()
			b.Use.insert(t.limit.horizon(w.Term), held)
		}
	}
	return b
}

// unused stands for the limit of a counter that has expired.
var unused = Limit{Kind: Concurrent}

// sweepRows drops the rows that no longer matter, and reports whether that freed any place.
func (r *Reconciler) sweepRows(t *tally, before Time) (freed bool) {
	t.rows = slices.DeleteFunc(t.rows, func(w row) bool {
		if w.Term != 0 {
			_, gone := r.gone[w.Edge]
			return t.limit.horizon(w.Term) <= before || gone && w.outstanding() == 0
		}
		if w.Open > 0 && r.peer(w.Edge) != nil {
			return false
		}
		t.Open -= w.Open
		freed = freed || w.Open > 0
		return true
	})
	return freed
}
