package sim

import (
	"slices"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// An edge is one run of an enforcer: a meter.Edge with a simulated recorder and link.
type edge struct {
	*meter.Edge
	w                *World
	skew             time.Duration
	batches          uint64
	sealing, polling bool
	dead, cut        bool
}

type batch struct {
	edge    meter.EdgeID
	seq     uint64
	charges []byte
}

// StartEdge starts a new run of edge i, with nothing in memory.
func (w *World) StartEdge(i int) {
	e := &edge{w: w, skew: w.upTo(w.Skew)}
	e.Edge = meter.NewEdge(meter.EdgeConfig{ID: w.rng.Uint64() | 1, Wake: e.wake})
	e.SetRefuseOnOutage(w.RefuseOnOutage)
	e.Notify(e.notify)
	w.edges[i] = e
	w.every(w.Tick, func() bool {
		e.poll()
		return !e.dead
	})
	w.every(time.Second, func() bool {
		e.Sweep(e.now())
		return !e.dead
	})
}

// KillEdge stops edge i at once. Charges that it had not sealed are lost, and its waiting requests get no answer.
func (w *World) KillEdge(i int) { w.edges[i].dead = true }

// StopEdge makes edge i return its leases and stop.
func (w *World) StopEdge(i int) { w.edges[i].Leave() }

// Cut parts edge i from the bus, with no notice to either side, or joins it again.
func (w *World) Cut(i int, cut bool) { w.edges[i].cut = cut }

// Edge returns the state machine of edge i.
func (w *World) Edge(i int) *meter.Edge { return w.edges[i].Edge }

// Request asks edge i, and calls done with its decision unless the edge is dead.
func (w *World) Request(i int, claims []meter.Claim, done func(meter.Decision)) {
	e := w.edges[i]
	if e.dead {
		return
	}
	if d := e.Admit(e.now(), claims); d.Verdict != meter.Pending {
		done(d)
		return
	}
	w.Waits++
	began := w.now
	e.Await(e.now(), claims, func(d meter.Decision) {
		w.LongestWait = max(w.LongestWait, w.now.Sub(began))
		w.After(0, func() { done(d) })
	})
}

func (e *edge) now() meter.Time { return e.w.now.Add(e.skew) }

func (e *edge) wake() {
	if !e.sealing {
		e.sealing = true
		e.w.After(e.w.upTo(sealEvery), e.seal)
	}
}

func (e *edge) seal() {
	if e.sealing = false; e.dead {
		return
	}
	e.Drain(e.batches+1, func(charges []meter.Charge) {
		e.batches++
		e.publish(batch{e.ID(), e.batches, e.w.codec.AppendCharges(nil, charges)})
	})
}

// publish goes on after the edge's death, as the replay of its spool would.
func (e *edge) publish(b batch) {
	w := e.w
	if e.cut || !w.send(func() { w.After(fsync, func() { w.appendLog(b) }) }) {
		w.After(republishAfter, func() { e.publish(b) })
	}
}

func (e *edge) notify() {
	if !e.polling {
		e.polling = true
		e.w.After(0, func() {
			e.polling = false
			e.poll()
		})
	}
}

func (e *edge) poll() {
	if e.dead {
		return
	}
	w := e.w
	r := e.Poll(e.now())
	if r == nil || e.cut {
		return
	}
	if r.Gone {
		e.seal()
		e.dead = true
	}
	data := w.codec.AppendReport(nil, r)
	w.send(func() {
		if w.reconciler != nil {
			w.reconciler.report(data)
			return
		}
		w.send(func() { // NATS tells a sender that nobody is listening
			if !e.dead {
				e.Lost(e.now())
			}
		})
	})
}

func (w *World) sendUpdate(to meter.EdgeID, data []byte) {
	w.send(func() {
		i := slices.IndexFunc(w.edges, func(e *edge) bool { return e.ID() == to })
		if i < 0 || w.edges[i].dead || w.edges[i].cut {
			return
		}
		e := w.edges[i]
		e.Apply(e.now(), must(w.codec.ReadUpdate(data)))
		e.poll()
	})
}
