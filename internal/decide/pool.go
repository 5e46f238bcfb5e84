package decide

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"
)

// The phases of a Check. Each request marks its own Check, and only Close and InFlight visit them all, so that
// knowing what is in flight costs a request no shared lock.
const (
	idle   uint32 = iota
	busy          // in a short step that uses the cache, the edge or the recorder
	open          // admitted; nothing in the Check changes until it leaves this phase
	seized        // finished by Close
)

// keptBuffer is the most that a pooled Check keeps of its scratch space.
const keptBuffer = 16 << 10

type checkPool struct {
	free sync.Pool

	mu   sync.Mutex
	all  map[weak.Pointer[Check]]struct{}
	made int
}

// Begin returns an empty Check.
func (d *Decider) Begin() *Check {
	p := &d.checks
	if c, ok := p.free.Get().(*Check); ok {
		return c
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made++
	c := &Check{d: d, totals: &d.totals[p.made%len(d.totals)]}
	if p.all == nil {
		p.all = map[weak.Pointer[Check]]struct{}{}
	}
	ref := weak.Make(c)
	p.all[ref] = struct{}{}
	runtime.AddCleanup(c, p.forget, ref)
	return c
}

func (p *checkPool) forget(ref weak.Pointer[Check]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.all, ref)
}

// Release ends a Check that was not admitted. Nothing that it returned may be used afterwards.
func (c *Check) Release() {
	c.state = state{}
	c.claims, c.limits, c.subjects, c.shadow = c.claims[:0], c.limits[:0], c.subjects[:0], c.shadow[:0]
	if cap(c.buf) > keptBuffer {
		c.buf = nil
	}
	c.phase.Store(idle)
	c.d.checks.free.Put(c)
}

// enter reports whether the Decider is still open. If so, Close waits for this Check.
func (c *Check) enter() bool {
	if c.phase.Load() != busy {
		c.phase.Store(busy)
	}
	return !c.d.closed.Load()
}

// in returns the Checks that are now in one of the phases.
func (p *checkPool) in(phases ...uint32) (checks []*Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ref := range p.all {
		if c := ref.Value(); c != nil && slices.Contains(phases, c.phase.Load()) {
			checks = append(checks, c)
		}
	}
	return checks
}

// InFlight returns the number of admitted requests that have not finished.
func (d *Decider) InFlight() int { return len(d.checks.in(open)) }

// Close turns new requests away. It gives those in flight until grace has passed, and then finishes them as they stand.
func (d *Decider) Close(grace time.Duration) {
	d.closed.Store(true)
	for end := time.Now().Add(grace); ; time.Sleep(time.Millisecond) {
		unfinished := d.checks.in(busy, open)
		if len(unfinished) == 0 {
			break
		}
		for _, c := range unfinished {
			if time.Now().After(end) && c.phase.CompareAndSwap(open, seized) {
				c.settle()
			}
		}
	}
	d.callers.Close()
}
