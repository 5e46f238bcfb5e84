// Package decide is the one path by which a request is identified, priced, admitted, settled and recorded. It reads
// nothing from a client and writes nothing to one, so that every way into Weir can share it.
package decide

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// Config holds the parts that a Decider works with. It closes none of them.
type Config struct {
	Clock *meter.Clock
	Edge  *meter.Edge

	// Mirror and Recorder are both set in a fleet, and both nil alone.
	Mirror   *accounts.Mirror
	Recorder *events.Recorder

	// Secret and Keys take the Mirror's place, with [Decider.SetPolicy].
	Secret []byte
	Keys   map[string]Identity

	// CacheSize is how many callers are kept compiled.
	CacheSize int
	// MaxCounters replaces the stated bound on subjects, unless it is 0.
	MaxCounters int
	Log         zerolog.Logger
}

// A Decider makes a [Check] for each request. It is safe for concurrent use.
type Decider struct {
	cfg Config
	// warn is for what a request can cause, and so cause without end.
	warn zerolog.Logger

	compiling sync.Mutex
	current   atomic.Pointer[edition]
	callers   callerCache
	guesses   *guesses
	crowd     crowd
	checks    checkPool
	closed    atomic.Bool
	totals    [16]totals
	numerals  numerals
}

// New returns a Decider. Alone, it has no policy until SetPolicy.
func New(cfg Config) (*Decider, error) {
	d := &Decider{
		cfg:     cfg,
		warn:    cfg.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: 10 * time.Second}),
		guesses: new(guesses),
	}
	d.current.Store(&edition{err: ErrNoPolicy})
	return d, d.callers.init(cfg.CacheSize)
}

// totals is one of several sets of counts, each on its own cache lines, so that cores seldom share one.
type totals struct {
	refused, rejected, unavailable, shadowed, waits, badCosts atomic.Uint64
	_                                                         [80]byte
}

// Totals are counts since the start.
type Totals struct {
	Admitted, Refused, Rejected, Unavailable, Shadowed, Waits, BadCosts uint64
}

// Totals adds up the counts.
func (d *Decider) Totals() (sum Totals) {
	sum.Admitted = d.checks.admitted()
	for i := range d.totals {
		t := &d.totals[i]
		sum.Refused += t.refused.Load()
		sum.Rejected += t.rejected.Load()
		sum.Unavailable += t.unavailable.Load()
		sum.Shadowed += t.shadowed.Load()
		sum.Waits += t.waits.Load()
		sum.BadCosts += t.badCosts.Load()
	}
	return sum
}

// Behind returns the Decider of an enforcer's middleware. It is how Weir's other ways in share that enforcer, whose
// public API does not name this package.
func Behind(middleware http.Handler) *Decider {
	return middleware.(interface{ Decider() *Decider }).Decider()
}
