package meter

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shardCount = 64
	// sweepGrace keeps an ended counter for callers whose reading of the clock is a little old.
	sweepGrace = time.Second
)

// A counter is an edge's view of one subject's use of one limit: the last budget, plus its own charges since.
type counter struct {
	// Once the counter is handled, the lock guards limit, run and Use. Only [Edge.joinRuns] takes it without its shard's,
	// and never waits for it.
	sync.Mutex
	handled bool // by some Handle
	// A run's fields come first, to share a cache line with At and Level.
	limit *Limit // nil once the counter has left its shard
	run   run
	Use
	leases *leases // nil but for strict limits in a fleet
}

// A shard owns its counters. Nothing else holds one, so nothing else can evict, reset or split a limit.
type shard struct {
	sync.Mutex
	counters index[counter]
	outbox   []Charge
	// rateRuns and quotaRuns name the counters whose runs the outbox lacks.
	rateRuns, quotaRuns []CounterID
	_                   [64]byte // keeps neighbours' locks off one cache line
}

type table [shardCount]shard

func (t *table) shard(id CounterID) *shard { return &t[id%shardCount] }

// lock takes the shards of all the claims, in order, and returns them as a set.
func (t *table) lock(claims []Claim) (set uint64) {
	for i := range claims {
		set |= 1 << (claims[i].Counter % shardCount)
	}
	for rest := set; rest != 0; rest &= rest - 1 {
		t[bits.TrailingZeros64(rest)].Lock()
	}
	return set
}

func (t *table) unlock(set uint64) {
	for ; set != 0; set &= set - 1 {
		t[bits.TrailingZeros64(set)].Unlock()
	}
}

func (s *shard) counterLocked(id CounterID, l *Limit) *counter {
	c := s.counters.get(id)
	if c == nil {
		c = &counter{limit: l}
		s.counters.add(id, c)
	}
	return c
}

// A Handle remembers the way to one counter of one Edge, which saves a look-up. It owns nothing, so it may be dropped
// at any time. The zero value is ready, and it is safe for concurrent use.
type Handle struct {
	counter atomic.Pointer[counter]
}

func (t *table) findLocked(cl *Claim) *counter {
	h := cl.Handle
	if h != nil {
		if c := h.counter.Load(); c != nil && c.limit != nil {
			return c
		}
	}
	c := t.shard(cl.Counter).counterLocked(cl.Counter, cl.Limit)
	if h != nil {
		c.handled = true
		h.counter.Store(c)
	}
	return c
}

func (c *counter) reset(l *Limit, use Use) { c.limit, c.run, c.Use, c.leases = l, run{}, use, nil }

// moveTo brings the counter to the claim's rule and to the given time.
func (c *counter) moveTo(cl *Claim, at Time) {
	if l := cl.Limit; c.limit != l {
		c.adopt(c.limit, l, at, l.expiry(max(at, c.At), cl.Calendar))
		c.limit = l
	}
	c.advance(c.limit, at)
}

// Sweep forgets counters whose use has expired. Call it about once a second.
func (e *Edge) Sweep(now Time) {
	before := now.Add(-sweepGrace)
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		s.counters.sweep(now, func(_ CounterID, c *counter) bool {
			c.Lock()
			defer c.Unlock()
			if c.end(c.limit) > before || c.leases != nil && !c.leases.ended(c.limit, before) {
				return false
			}
			c.reset(nil, Use{})
			return true
		})
		if len(s.outbox) == 0 && cap(s.outbox) > 1024 {
			s.outbox = nil
		}
		s.Unlock()
	}
}

// Len returns the number of counters in memory.
func (e *Edge) Len() (n int) {
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		n += s.counters.len
		s.Unlock()
	}
	return n
}
