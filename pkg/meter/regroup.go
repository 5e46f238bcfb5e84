package meter

import (
	"slices"
	"time"
)

const (
	// gatherFor is how long a regrouping waits for edges that may have died in the outage.
	gatherFor = time.Second
	// settleFor is how long it then waits to hear what the edges took. It is within a request's wait.
	settleFor = 150 * time.Millisecond
)

// A regroup ends an outage. Edges that were away spent shares of what remained, and granting before all of that is
// known would hand the same remainder out twice. So the reconciler first gathers: it stays silent, and the edges stay on
// their shares, until each has been heard. Then it settles: it answers, but grants nothing until each is clear.
type regroup struct {
	phase        phase
	began, until Time
}

type phase uint8

const (
	granting phase = iota
	gathering
	settling
)

// beginRegroup awaits the edges that were in touch when the outage started.
func (r *Reconciler) beginRegroup(now, started Time) {
	if r.regroup.phase != granting {
		return
	}
	r.regroup = regroup{phase: gathering, began: now, until: now.Add(gatherFor)}
	for _, p := range r.peers {
		p.awaited = started.Sub(p.heard) < 3*heartbeat
	}
}

func (r *Reconciler) advanceRegroup(now Time) {
	g := &r.regroup
	unheard := func(p *peer) bool { return p.awaited && (p.report == 0 || p.heard < g.began) }
	if g.phase == gathering && (now >= g.until || !slices.ContainsFunc(r.peers, unheard)) {
		g.phase, g.until = settling, now.Add(settleFor)
	}
	unclear := func(p *peer) bool { return p.report != 0 && p.heard >= g.began && !p.clear }
	if g.phase == settling && (now >= g.until || !slices.ContainsFunc(r.peers, unclear)) {
		g.phase = granting
	}
}
