package meter

import "iter"

// A State is a part of the reconciler's durable state: a journal entry, or one part of a snapshot.
type State struct {
	// HasRoster says that Roster replaces the list of edges.
	HasRoster bool
	Roster    []EdgeID
	Boots     []Boot
	Counters  []CounterRecord
}

// A CounterRecord is one counter. In a journal entry it has no Use, and its leases have no Spent or Open: the log
// supplies those.
type CounterRecord struct {
	Counter CounterID
	Limit   *Limit
	Use     Use
	Leases  []LeaseRecord
}

func (r *Reconciler) roster() []EdgeID {
	ids := make([]EdgeID, len(r.peers))
	for i, p := range r.peers {
		ids[i] = p.id
	}
	return ids
}

// Snapshot yields the whole state, in parts that each fit a message. A part is valid until the next is asked for.
//
// Report and Flush may be called between parts, if the journal has their entries after the first part. Charge and
// Sweep must wait until the last.
func (r *Reconciler) Snapshot() iter.Seq[*State] {
	return func(yield func(*State) bool) {
		part, total := State{HasRoster: true, Roster: r.roster()}, 0
		grew := func(weight int) bool {
			if total += weight; total < maxWeight {
				return true
			}
			more := yield(&part)
			part, total = State{Counters: part.Counters[:0]}, 0
			return more
		}
		for _, b := range r.boots {
			if part.Boots = append(part.Boots, *b); !grew(weight(len(b.Batches), 0)) {
				return
			}
		}
		for i := range r.tallies {
			for id, t := range r.tallies[i].all {
				c := CounterRecord{Counter: id, Limit: t.limit, Use: t.Use}
				for j := range t.rows {
					c.Leases = append(c.Leases, t.rows[j].LeaseRecord)
				}
				if part.Counters = append(part.Counters, c); !grew(weight(len(t.Slots), len(t.rows))) {
					return
				}
			}
		}
		yield(&part)
	}
}

// Restore takes one part of a snapshot or one journal entry, and ownership of it. Leases are totals that only rise, so
// an entry that the snapshot already covers does no harm.
func (r *Reconciler) Restore(now Time, s *State) {
	if s.HasRoster {
		r.peers = nil
		for _, id := range s.Roster {
			r.peers = append(r.peers, &peer{id: id})
		}
	}
	for _, b := range s.Boots {
		r.boots[b.Edge] = &b
	}
	for _, c := range s.Counters {
		t, _ := r.tally(c.Counter, c.Limit)
		if c.Use.At != 0 {
			t.Use, t.limit = c.Use, c.Limit
			t.rebase(t.limit, now)
		}
		for _, l := range c.Leases {
			t.join(l.Edge)
			w := t.row(l.Edge, l.Term)
			w.Granted, w.Taken, w.Returned = max(w.Granted, l.Granted), max(w.Taken, l.Taken), max(w.Returned, l.Returned)
			w.Spent += l.Spent
			w.Open += l.Open
		}
	}
}
