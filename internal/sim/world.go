// Package sim runs a fleet on fake time. The edges, the reconciler and their messages are the real ones; the network,
// the log, the journal and the clocks are simulated from one seed, so a run replays exactly.
package sim

import (
	"cmp"
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

// Start is when a run begins: some way into a day, and on no round figure.
var Start = meter.TimeOf(time.Date(2026, 6, 15, 1, 2, 3, 456_789_000, time.UTC))

// Config describes a fleet and what goes wrong with it.
type Config struct {
	Seed  uint64
	Edges int
	// Start is when the fleet is ready, if not at the package's Start.
	Start meter.Time
	// Delay is the longest that one message takes. Each takes a random time, so they overtake one another.
	Delay time.Duration
	// Loss is the chance that a message is lost, and also the chance that it is repeated.
	Loss float64
	// Skew is the most that any two clocks differ.
	Skew           time.Duration
	RefuseOnOutage bool
	// Tick is how often the state machines are polled. Where nothing waits, a heartbeat's length is as good as the default.
	Tick time.Duration
}

const (
	sealEvery = 6 * time.Millisecond
	fsync     = 2 * time.Millisecond
	// republishAfter is how long an edge waits before it sends a lost batch again.
	republishAfter = 100 * time.Millisecond
)

// A World is one simulated fleet.
type World struct {
	Config
	// BudgetBytes counts the updates that carried budgets.
	BudgetBytes int64
	// Waits counts the decisions that waited, and LongestWait is the longest of them.
	Waits       int
	LongestWait time.Duration

	now    meter.Time
	rng    *rand.Rand
	agenda agenda
	order  uint64
	codec  bus.Codec

	edges      []*edge
	log        []batch
	read       int // how much of the log the reconciler has counted
	reconciler *reconciler
	stored     stored
}

// New starts a fleet and runs it until every edge is in touch.
func New(cfg Config) *World {
	cfg.Tick, cfg.Start = cmp.Or(cfg.Tick, meter.PollEvery), cmp.Or(cfg.Start, Start)
	w := &World{Config: cfg, now: cfg.Start.Add(-5 * time.Second), rng: rand.New(rand.NewPCG(cfg.Seed, 1))}
	w.StartReconciler()
	w.edges = make([]*edge, cfg.Edges)
	for i := range w.edges {
		w.StartEdge(i)
	}
	w.RunUntil(cfg.Start)
	return w
}

// Now returns the true time.
func (w *World) Now() meter.Time { return w.now }

// After schedules f.
func (w *World) After(d time.Duration, f func()) {
	w.order++
	heap.Push(&w.agenda, &step{at: w.now.Add(d), order: w.order, do: f})
}

// RunUntil does all that is scheduled up to t.
func (w *World) RunUntil(t meter.Time) {
	for len(w.agenda) > 0 && w.agenda[0].at <= t {
		s := heap.Pop(&w.agenda).(*step)
		w.now = s.at
		s.do()
	}
	w.now = max(w.now, t)
}

// RunFor does all that is scheduled in the next d.
func (w *World) RunFor(d time.Duration) { w.RunUntil(w.now.Add(d)) }

// every calls f at each interval for as long as it returns true.
func (w *World) every(d time.Duration, f func() bool) {
	var tick func()
	tick = func() {
		if f() {
			w.After(d, tick)
		}
	}
	w.After(w.upTo(d), tick)
}

func (w *World) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d) + 1)) }

// send delivers a message once, twice or never, and reports whether it will arrive.
func (w *World) send(deliver func()) bool {
	if w.rng.Float64() < w.Loss {
		return false
	}
	w.After(w.upTo(w.Delay), deliver)
	if w.rng.Float64() < w.Loss {
		w.After(w.upTo(20*w.Delay), deliver)
	}
	return true
}

// must stops a run whose own messages do not decode, which is a fault in the codec.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type step struct {
	at    meter.Time
	order uint64
	do    func()
}

type agenda []*step

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(s any) { *a = append(*a, s.(*step)) }
func (a *agenda) Pop() any {
	s := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return s
}
