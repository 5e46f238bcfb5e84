package decide

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"
)

// keptBuffer is the most that a pooled Check keeps of its scratch space.
const keptBuffer = 16 << 10

type checkPool struct {
	free sync.Pool

	mu   sync.Mutex
	all  map[weak.Pointer[Check]]*mark
	made int
	// opened counts the requests of the Checks that are gone.
	opened uint64
}

// Begin returns an empty Check.
func (d *Decider) Begin() *Check {
	if c, ok := d.checks.free.Get().(*Check); ok {
		return c
	}
	return d.newCheck()
}

// NewCheck returns an empty Check for a caller that has a pool of its own. It is empty again once finished or released.
func (d *Decider) NewCheck() *Check {
	c := d.newCheck()
	c.owned = true
	return c
}

func (d *Decider) newCheck() *Check {
	p := &d.checks
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made++
	c := &Check{d: d, mark: new(mark), totals: &d.totals[p.made%len(d.totals)]}
	if p.all == nil {
		p.all = map[weak.Pointer[Check]]*mark{}
	}
	ref := weak.Make(c)
	p.all[ref] = c.mark
	runtime.AddCleanup(c, p.forget, ref)
	return c
}

func (p *checkPool) forget(ref weak.Pointer[Check]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.opened += p.all[ref].opened()
	delete(p.all, ref)
}

func (p *checkPool) admitted() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	sum := p.opened
	for _, m := range p.all {
		sum += m.opened()
	}
	return sum
}

// Release ends a Check that was not admitted. Nothing that it returned may be used afterwards.
func (c *Check) Release() {
	c.mark.set(idle)
	c.state = state{}
	c.claims = c.claims[:0] // one at a time, or each would store its pointer again
	c.limits = c.limits[:0]
	c.subjects = c.subjects[:0]
	c.shadow = c.shadow[:0]
	if cap(c.buf) > keptBuffer {
		c.buf = nil
	}
	if !c.owned {
		c.d.checks.free.Put(c)
	}
}

// enter reports whether the Decider is still open. If so, Close waits for this Check.
func (c *Check) enter() bool {
	if c.mark.phase() != busy {
		c.mark.set(busy)
	}
	return !c.d.closed.Load()
}

// in returns the Checks that are now in one of the phases.
func (p *checkPool) in(wanted ...phase) (checks []*Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ref := range p.all {
		if c := ref.Value(); c != nil && slices.Contains(wanted, c.mark.phase()) {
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
			if time.Now().After(end) && c.mark.take(seized) {
				c.settle()
			}
		}
	}
	d.callers.Close()
}
