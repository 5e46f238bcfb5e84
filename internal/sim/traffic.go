package sim

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// subject is the one counter that a scenario loads.
const subject meter.CounterID = 1

// A Rule is a limit, and what the calls against it cost.
type Rule struct {
	Name  string
	Limit meter.Limit
	Costs []int64
	// Span stands in for the window of a quota: traffic at ordinary load offers the whole quota in this time.
	Span time.Duration
}

// Rules are those of the published table.
var Rules = []Rule{
	{"1 a second", meter.Limit{Max: 1, Per: time.Second, Dearest: 1}, []int64{1}, 0},
	{"15 per 10 s", meter.Limit{Max: 15, Per: 10 * time.Second, Dearest: 1}, []int64{1}, 0},
	{"300 CU a second", meter.Limit{Max: 300, Per: time.Second, Dearest: 60}, []int64{10, 20, 26, 60}, 0},
	{"1,000 a minute", meter.Limit{Max: 1000, Per: time.Minute, Dearest: 1}, []int64{1}, 0},
	{"quota of 50", meter.Limit{Kind: meter.Day, Max: 50, Dearest: 1, Strict: true}, []int64{1}, 5 * time.Minute},
	{"quota of 1,000,000", meter.Limit{Kind: meter.Day, Max: 1_000_000, Dearest: 100, Strict: true}, []int64{100}, 5 * time.Minute},
}

// calls returns about how many calls fill the limit.
func (r Rule) calls() float64 {
	var sum int64
	for _, c := range r.Costs {
		sum += c
	}
	return float64(r.Limit.Max) * float64(len(r.Costs)) / float64(sum)
}

func (r Rule) window() time.Duration {
	if r.Limit.Kind.IsQuota() {
		return r.Span
	}
	return r.Limit.Per
}

// A Shape is a pattern of traffic. All but Flood offer twice the limit.
type Shape string

// The shapes of the published table.
const (
	Even    Shape = "even"    // at random times, on random edges
	Skewed  Shape = "90/10"   // nine in ten on one edge
	Hopping Shape = "hopping" // all on one edge, which changes every 0.7 windows
	Burst   Shape = "burst"   // each window, a whole limit on every edge at one instant
	Flood   Shape = "flood"   // like Even, at ten times the limit
)

// Shapes lists them.
var Shapes = []Shape{Even, Skewed, Hopping, Burst, Flood}

// A Call is one request.
type Call struct {
	At   meter.Time
	Edge int
	Cost int64
}

// Traffic yields the calls of so many windows, in order of time.
func Traffic(seed uint64, rule Rule, shape Shape, edges, windows int) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		rng := rand.New(rand.NewPCG(seed, 2))
		window := rule.window()
		end := Start.Add(time.Duration(windows) * window)
		call := func(at meter.Time, edge int) bool {
			return yield(Call{at, edge, rule.Costs[rng.IntN(len(rule.Costs))]})
		}
		if shape == Burst {
			// A client that bursts once a window leaves a margin, or one exact limiter would refuse every other burst.
			for at := Start; at < end; at = at.Add(window * 102 / 100) {
				for i := range edges * int(rule.calls()+1) {
					if !call(at, i%edges) {
						return
					}
				}
			}
			return
		}
		load := 2.0
		if shape == Flood {
			load = 10
		}
		gap := float64(window) / rule.calls() / load
		for at := Start; at < end; at = at.Add(time.Duration(rng.ExpFloat64() * gap)) {
			edge := rng.IntN(edges)
			if shape == Hopping {
				edge = int(at.Sub(Start)/(window*7/10)) % edges
			} else if shape == Skewed && rng.IntN(10) > 0 {
				edge = 0
			}
			if !call(at, edge) {
				return
			}
		}
	}
}

// Compliant keeps the calls of a client with 2% to spare: one that holds itself to a window 2% longer, or to 98% of a
// quota.
func Compliant(rule Rule, calls iter.Seq[Call]) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		own := rule.Limit
		if own.Per += own.Per / 50; own.Kind.IsQuota() {
			own.Max -= own.Max / 50
		}
		self := newReference(own)
		for c := range calls {
			if self.admits(c) && !yield(c) {
				return
			}
		}
	}
}

// Sequential spaces the calls at least gap apart, by delaying them, and ends where they would have.
func Sequential(gap time.Duration, end meter.Time, calls iter.Seq[Call]) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		var next meter.Time
		for c := range calls {
			c.At = max(c.At, next)
			if next = c.At.Add(gap); c.At >= end || !yield(c) {
				return
			}
		}
	}
}

// A reference is one exact limiter.
type reference struct {
	edge   *meter.Edge
	claims [1]meter.Claim
}

func newReference(l meter.Limit) *reference {
	return &reference{meter.NewEdge(meter.EdgeConfig{Alone: true}), [1]meter.Claim{{Limit: &l, Counter: subject}}}
}

func (r *reference) admits(c Call) bool {
	r.claims[0].Cost = c.Cost
	return r.edge.Admit(c.At, r.claims[:]).Verdict == meter.Admitted
}
