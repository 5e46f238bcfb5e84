package meter

import (
	"sync/atomic"
	"time"
)

// slew is how much slower than real time a Clock runs while it is ahead of the wall clock: one part in 2,000, which
// is the most that NTP slews by, and too little to spoil a Retry-After.
const slew = 2000

// A Clock follows the wall clock but never runs back, so that setting the system's time back neither freezes a rate
// limit nor repeats a quota's period. It is safe for concurrent use, except that Sync has one caller at a time.
type Clock struct {
	wall   func() time.Time
	start  time.Time
	offset atomic.Int64
	synced time.Duration
}

// NewClock returns a Clock that follows wall, which is usually time.Now.
func NewClock(wall func() time.Time) *Clock {
	c := &Clock{wall: wall, start: time.Now()}
	c.offset.Store(wall().UnixNano())
	return c
}

// Now reads the monotonic clock alone, which is half the cost of time.Now.
func (c *Clock) Now() Time {
	return Time(c.offset.Load() + int64(time.Since(c.start)))
}

// Sync follows a step forward of the wall clock at once, and a step back gradually. Call it about once a second.
// A gradual correction sets Now back by at most 0.5 ms, which counters absorb: their own time never runs back.
func (c *Clock) Sync() {
	wall := c.wall().UnixNano()
	elapsed := time.Since(c.start)
	step := min(elapsed-c.synced, time.Second) / slew
	c.offset.Store(max(wall-int64(elapsed), c.offset.Load()-int64(step)))
	c.synced = elapsed
}
