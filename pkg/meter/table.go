package meter

import (
	"maps"
	"math/bits"
	"sync"
	"time"
)

const (
	shardCount = 64
	// sweepGrace keeps an ended counter for callers whose reading of the clock is a little old.
	sweepGrace = time.Second
)

// A counter is an edge's view of one subject's use of one limit: the last budget, plus its own charges since.
type counter struct {
	// A run's fields come first, to share a cache line with At and Level.
	limit *Limit // nil once the counter has left its shard
	run   run
	Use
	leases *leases // nil but for strict limits in a fleet
}

// A shard owns its counters. Nothing else holds one, so nothing else can evict, reset or split a limit.
type shard struct {
	sync.Mutex
	counters map[CounterID]*counter
	outbox   []Charge
	running  []CounterID // those whose runs the outbox lacks
	sweeper  sweeper
	_        [64]byte // keeps neighbours' locks off one cache line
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
	c := s.counters[id]
	if c == nil {
		c = &counter{limit: l}
		s.counters[id] = c
	}
	return c
}

// A Handle remembers the way to one counter of one Edge, which saves a look-up. It owns nothing, so it may be dropped
// at any time. The zero value is ready, and it is safe for concurrent use.
type Handle struct {
	counter *counter // guarded by its shard's lock
}

func (t *table) findLocked(cl *Claim) *counter {
	h := cl.Handle
	if h != nil && h.counter != nil && h.counter.limit != nil {
		return h.counter
	}
	c := t.shard(cl.Counter).counterLocked(cl.Counter, cl.Limit)
	if h != nil {
		h.counter = c
	}
	return c
}

// moveTo brings the counter to the claim's rule and to the given time.
func (c *counter) moveTo(cl *Claim, at Time) {
	if l := cl.Limit; c.limit != l {
		c.adopt(c.limit, l, at, l.expiry(max(at, c.At), cl.Calendar))
		c.limit = l
	}
	c.advance(c.limit, at)
}

// A sweeper paces the clearing of one map of counters.
type sweeper struct {
	due  Time
	peak int
}

// sweep deletes the ended counters, and returns the map to use from now on, since a Go map never gives memory back.
// Large maps are swept less often, so that the cost per second is bounded.
func sweep[C any](s *sweeper, now Time, m map[CounterID]C, ended func(CounterID, C) bool) map[CounterID]C {
	if now < s.due {
		return m
	}
	s.peak = max(s.peak, len(m))
	maps.DeleteFunc(m, ended)
	s.due = now.Add(min(time.Duration(len(m))*time.Millisecond, 10*time.Second))
	if len(m) >= s.peak/4 {
		return m
	}
	s.peak = len(m)
	smaller := make(map[CounterID]C, len(m))
	maps.Copy(smaller, m)
	return smaller
}

// Sweep forgets counters whose use has expired. Call it about once a second.
func (e *Edge) Sweep(now Time) {
	before := now.Add(-sweepGrace)
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		s.counters = sweep(&s.sweeper, now, s.counters, func(_ CounterID, c *counter) bool {
			if c.end(c.limit) > before || c.leases != nil && !c.leases.ended(c.limit, before) {
				return false
			}
			*c = counter{}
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
		n += len(s.counters)
		s.Unlock()
	}
	return n
}
