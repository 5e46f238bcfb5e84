package sim

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// A Cell is one rule on one size of fleet under one shape of traffic. Its methods each measure one property.
type Cell struct {
	Rule  Rule
	Edges int
	Shape Shape
	Seed  uint64
}

func (c Cell) String() string {
	return fmt.Sprintf("%s, %d edges, %s, seed %d", c.Rule.Name, c.Edges, c.Shape, c.Seed)
}

// healthy is a fleet in one region with nothing wrong.
func (c Cell) healthy() Config {
	cfg := Config{Seed: c.Seed, Edges: c.Edges, Delay: time.Millisecond, Skew: 2 * time.Millisecond}
	if !c.Rule.Limit.Strict {
		cfg.Tick = 100 * time.Millisecond
	}
	return cfg
}

// Strict returns the cell with its rule made strict.
func (c Cell) Strict() Cell {
	c.Rule.Limit.Strict = true
	return c
}

func (c Cell) traffic(windows int) iter.Seq[Call] {
	return Traffic(c.Seed, c.Rule, c.Shape, c.Edges, windows)
}

// Overload offers more than the limit for so many windows.
func (c Cell) Overload(windows int) (*World, *Outcome) {
	w := New(c.healthy())
	return w, w.Offer(c.Rule.Limit, c.traffic(windows))
}

// Compliant offers the traffic of a client with 2% to spare.
func (c Cell) Compliant(windows int) (*World, *Outcome) {
	w := New(c.healthy())
	return w, w.Offer(c.Rule.Limit, Compliant(c.Rule, c.traffic(windows)))
}

// Sequential offers calls 25 ms or more apart, for long enough to reach the limit. Clocks agree, since a call within the
// skew of a window's end has no one right verdict.
func (c Cell) Sequential(windows int) *Outcome {
	const gap = 25 * time.Millisecond
	cfg := c.healthy()
	cfg.Skew = 0
	span := max(time.Duration(windows)*c.Rule.window(), time.Duration(1.2*c.Rule.calls())*gap)
	windows = int(math.Ceil(float64(span) / float64(c.Rule.window())))
	return New(cfg).Offer(c.Rule.Limit, Sequential(gap, Start.Add(span), c.traffic(windows+1)))
}

// Restarts offers more than the limit while the reconciler is killed and replaced every few seconds, under the default
// on_outage for a quota. A rate limit's shares are approximate, so it is set to refuse.
func (c Cell) Restarts(windows int) *Outcome {
	cfg := c.healthy()
	cfg.RefuseOnOutage = !c.Rule.Limit.Kind.IsQuota()
	w := New(cfg)
	w.churnReconciler()
	return w.Offer(c.Rule.Limit, c.traffic(windows))
}

// Chaos offers more than the limit with on_outage set to refuse, while messages are lost, repeated and delayed, clocks
// disagree, edges are killed and cut off, and the reconciler is killed.
func (c Cell) Chaos(windows int) (*World, *Outcome) {
	w := New(Config{Seed: c.Seed, Edges: c.Edges, Delay: 15 * time.Millisecond, Loss: 0.05, Skew: 300 * time.Millisecond, RefuseOnOutage: true})
	w.churnReconciler()
	rng := rand.New(rand.NewPCG(c.Seed, 3))
	busy := make([]bool, c.Edges)
	w.every(2*time.Second, func() bool {
		i := rng.IntN(c.Edges)
		if busy[i] {
			return true
		}
		busy[i] = true
		mend := func() { w.Cut(i, false) }
		if rng.IntN(2) == 0 {
			w.Cut(i, true)
		} else {
			w.KillEdge(i)
			mend = func() { w.StartEdge(i) }
		}
		w.After(w.upTo(1500*time.Millisecond), func() {
			mend()
			busy[i] = false
		})
		return true
	})
	return w, w.Offer(c.Rule.Limit, c.traffic(windows))
}

func (w *World) churnReconciler() {
	w.After(time.Second+w.upTo(6*time.Second), func() {
		w.KillReconciler()
		w.After(w.upTo(2*time.Second), func() {
			w.StartReconciler()
			w.churnReconciler()
		})
	})
}

// Stranded kills the first edge for good partway through a quota, and returns the part of the quota that the rest could
// then not use.
func (c Cell) Stranded() float64 {
	w := New(c.healthy())
	killAt := Start.Add(c.Rule.window() / 50)
	w.After(killAt.Sub(w.now), func() { w.KillEdge(0) })
	// What an edge had been granted for requests that died waiting is theirs, so the edge is idle when it is killed.
	o := w.Offer(c.Rule.Limit, func(yield func(Call) bool) {
		for call := range c.traffic(2) {
			if call.Edge == 0 && call.At > killAt.Add(-meter.MaxWait) {
				call.Edge = 1
			}
			if !yield(call) {
				return
			}
		}
	})
	return 1 - float64(o.Admitted)/float64(c.Rule.Limit.Max)
}
