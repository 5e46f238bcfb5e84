package meter

import "slices"

const (
	// maxWeight bounds one update or one part of a snapshot. Weight is an upper estimate of bytes on the wire.
	maxWeight = 400_000
	// maxBurst is how many updates one flush sends one edge.
	maxBurst = 4
	// maxBacklogInFlight is how many budgets an edge may leave unacknowledged before its backlog waits.
	maxBacklogInFlight = 16_384
	// maxServed bounds the counters that one flush serves, and so its journal entry.
	maxServed = 2048
)

func weight(slots, leases int) int { return 160 + 20*slots + 80*leases }

// Flush returns what the calls since the last one have made due. The journal entries must be durable before any of the
// updates is sent. Both share memory with the Reconciler, and are valid until its next call.
func (r *Reconciler) Flush(now Time) (journal []State, updates []Update) {
	if r.advanceRegroup(now); r.regroup.phase == granting {
		// Silence counts only while some other edge is heard, or an outage of the bus would drop the whole fleet.
		r.dropPeers(func(p *peer) bool { return r.heard.Sub(p.heard) > dropAfter })
		for range min(r.contended.len(), maxServed) {
			id := r.contended.pop()
			if t := r.find(id); t != nil && r.serve(now, id, t) {
				r.contended.add(id)
			}
		}
	}
	for rank, p := range r.peers {
		if r.regroup.phase == gathering || p.report == 0 || now.Sub(p.heard) > outageAfter {
			continue
		}
		for range maxBurst {
			if !p.owed && p.dirty.len() == 0 && !p.takesBacklog() {
				break
			}
			updates = append(updates, r.update(now, p, rank))
		}
	}
	if r.journal.HasRoster {
		journal = append(journal, State{HasRoster: true, Roster: r.roster()})
	}
	for part := range slices.Chunk(r.journal.Counters, maxWeight/weight(0, 1)) {
		journal = append(journal, State{Counters: part})
	}
	r.journal = State{}
	return journal, updates
}

func (p *peer) takesBacklog() bool {
	if len(p.backlog) == 0 {
		return false
	}
	inFlight := 0
	for _, s := range p.sent {
		inFlight += len(s.counters)
	}
	return inFlight < maxBacklogInFlight
}

func (r *Reconciler) update(now Time, p *peer, rank int) Update {
	r.updates++
	u := Update{Edge: p.id, Epoch: r.epoch, Seq: r.updates, Prev: p.prev, Rank: int64(rank), Size: int64(len(r.peers))}
	if boot := r.boots[p.id]; boot != nil {
		u.Included = boot.Batches
	}
	var ids []CounterID
	// An update holds each counter once, so it draws on the backlog only when nothing is dirty.
	backlog := p.dirty.len() == 0 && p.takesBacklog()
	for total := 0; total < maxWeight && (p.dirty.len() > 0 || backlog && len(p.backlog) > 0); {
		var id CounterID
		if backlog {
			id, p.backlog = p.backlog[0], p.backlog[1:]
		} else {
			id = p.dirty.pop()
		}
		b := r.budget(now, id, p.id)
		total += weight(len(b.Use.Slots), len(b.Grants))
		u.Budgets, ids = append(u.Budgets, b), append(ids, id)
	}
	if len(ids) > 0 {
		p.sent = append(p.sent, sentUpdate{u.Seq, ids})
	}
	if len(p.backlog) == 0 {
		p.backlog, p.loaded = nil, p.loaded || p.dirty.len() == 0
	}
	u.Loaded, p.prev, p.owed = p.loaded, u.Seq, false
	return u
}
