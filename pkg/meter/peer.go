package meter

import (
	"cmp"
	"slices"
)

// A peer is the reconciler's side of its conversation with one edge.
type peer struct {
	id          EdgeID
	report      uint64 // the latest; 0 if the edge is known only from the journal
	heard       Time
	away, clear bool
	awaited     bool // by the regrouping in progress

	owed    bool        // an answer to the latest report
	dirty   idSet       // counters whose budgets are due
	backlog []CounterID // the rest of what there was when the edge joined; it yields to dirty
	loaded  bool
	prev    uint64       // the update that the next one follows
	sent    []sentUpdate // those with budgets that the edge has not acknowledged
}

type sentUpdate struct {
	seq      uint64
	counters []CounterID
}

func (r *Reconciler) searchPeers(id EdgeID) (int, bool) {
	return slices.BinarySearchFunc(r.peers, id, func(p *peer, id EdgeID) int { return cmp.Compare(p.id, id) })
}

func (r *Reconciler) peer(id EdgeID) *peer {
	if i, found := r.searchPeers(id); found {
		return r.peers[i]
	}
	return nil
}

// Report takes an edge's report. The answer comes from [Reconciler.Flush].
func (r *Reconciler) Report(now Time, rep *Report) {
	if _, gone := r.gone[rep.Edge]; gone {
		return
	}
	i, known := r.searchPeers(rep.Edge)
	if !known {
		r.peers = slices.Insert(r.peers, i, &peer{id: rep.Edge})
		r.journal.HasRoster = true
	}
	p := r.peers[i]
	if rep.Seq <= p.report {
		return
	}
	if rep.Gone {
		r.gone[p.id] = now
		r.dropPeers(func(q *peer) bool { return q == p })
		return
	}
	if p.report == 0 {
		for i := range r.tallies {
			for id := range r.tallies[i].all {
				p.backlog = append(p.backlog, id)
			}
		}
	}
	if rep.Away && !p.away && rep.Heard != 0 {
		r.beginRegroup(now, now.Add(-rep.At.Sub(rep.Heard)))
	}
	p.report, p.heard, p.away, p.clear, p.owed = rep.Seq, now, rep.Away, rep.Clear, true
	r.heard = now
	if rep.Epoch == r.epoch {
		p.acknowledge(rep)
	}
	for i := range rep.Asks {
		r.ask(now, p, min(rep.At, now.Add(maxLead)), &rep.Asks[i])
	}
}

// acknowledge forgets the updates that arrived, and after a gap queues again all that came later.
func (p *peer) acknowledge(rep *Report) {
	p.sent = slices.DeleteFunc(p.sent, func(s sentUpdate) bool {
		if s.seq > rep.Whole && rep.Gap {
			for _, id := range s.counters {
				p.dirty.add(id)
			}
		}
		return s.seq <= rep.Whole || rep.Gap
	})
	if rep.Gap {
		p.prev = rep.Whole
	}
}

func (r *Reconciler) dropPeers(drop func(*peer) bool) {
	n := len(r.peers)
	if r.peers = slices.DeleteFunc(r.peers, drop); len(r.peers) < n {
		r.journal.HasRoster = true
	}
}
