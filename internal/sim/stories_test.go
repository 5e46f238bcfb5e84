package sim_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/sim"
	"github.com/weirmeter/weir/pkg/meter"
)

// A story sends single requests to chosen edges.
type story struct {
	*sim.World
	t     *testing.T
	limit *meter.Limit
}

func newStory(t *testing.T, cfg sim.Config, l meter.Limit) *story {
	cfg.Delay = max(cfg.Delay, time.Millisecond)
	return &story{sim.New(cfg), t, &l}
}

// ask sends one request and lets its effects spread.
func (s *story) ask(edge int) (meter.Verdict, *meter.Claim) {
	claims, verdict := []meter.Claim{{Limit: s.limit, Counter: 1, Cost: 1}}, meter.Pending
	s.Request(edge, claims, func(d meter.Decision) { verdict = d.Verdict })
	for verdict == meter.Pending {
		s.RunFor(time.Millisecond)
	}
	s.RunFor(15 * time.Millisecond)
	return verdict, &claims[0]
}

func (s *story) want(edge int, want meter.Verdict) *meter.Claim {
	s.t.Helper()
	got, claim := s.ask(edge)
	if got != want {
		s.t.Fatalf("edge %d: verdict %d, want %d", edge, got, want)
	}
	return claim
}

// drain takes from each edge until it admits no more.
func (s *story) drain(edges ...int) (admitted int64) {
	for _, edge := range edges {
		for v, _ := s.ask(edge); v == meter.Admitted; v, _ = s.ask(edge) {
			admitted++
		}
	}
	return admitted
}

func (s *story) settle(edge int, c *meter.Claim, amount int64) {
	s.Edge(edge).Settle(s.Now(), c, amount)
	s.RunFor(20 * time.Millisecond)
}

func (s *story) equal(what string, got, want int64) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("%s: %d, want %d", what, got, want)
	}
}

func (s *story) used() int64 { return s.Reconciler().Peek(s.Now(), 1).Use.Level }

func bothModes(t *testing.T, l meter.Limit, tell func(*story)) {
	for name, strict := range map[string]bool{"async": false, "strict": true} {
		l.Strict = strict
		t.Run(name, func(t *testing.T) { tell(newStory(t, sim.Config{Edges: 3}, l)) })
	}
}

func TestOneEdgeOfThreeGetsTheWholeLimit(t *testing.T) {
	bothModes(t, meter.Limit{Max: 50, Per: 2 * time.Second}, func(s *story) {
		s.equal("passed", s.drain(0), 50)
	})
}

func TestBudgetsDoNotCountUseTwice(t *testing.T) {
	bothModes(t, meter.Limit{Max: 8, Per: time.Minute}, func(s *story) {
		for i := range int64(5) {
			s.equal("use", s.used(), i)
			s.want(int(i%2), meter.Admitted)
		}
		s.equal("left", s.want(0, meter.Admitted).Remaining, 2)
	})
}

func TestARefundReachesEveryEdge(t *testing.T) {
	bothModes(t, meter.Limit{Kind: meter.Day, Max: 1}, func(s *story) {
		claim := s.want(0, meter.Admitted)
		s.want(1, meter.Refused)
		s.settle(0, claim, 0)
		s.equal("passed", s.drain(1, 2, 0), 1)
	})
}

func TestConcurrencyAcrossEdges(t *testing.T) {
	bothModes(t, meter.Limit{Kind: meter.Concurrent, Max: 2}, func(s *story) {
		first := s.want(0, meter.Admitted)
		s.want(1, meter.Admitted)
		s.RunFor(time.Minute)
		s.want(2, meter.Refused)
		s.settle(0, first, 0)
		s.equal("passed", s.drain(2, 0), 1)
		s.KillEdge(1)
		s.RunFor(13 * time.Second)
		s.equal("a dead edge's place is freed", s.drain(0, 2), 1)
	})
}

func TestAPlaceFreedDuringALongCutIsNotHeldForEver(t *testing.T) {
	bothModes(t, meter.Limit{Kind: meter.Concurrent, Max: 1}, func(s *story) {
		claim := s.want(0, meter.Admitted)
		s.Cut(1, true)
		s.settle(0, claim, 0)
		s.RunFor(time.Minute)
		s.Cut(1, false)
		s.RunFor(time.Second)
		s.want(1, meter.Admitted)
	})
}

func TestALockoutHoldsOnEveryEdge(t *testing.T) {
	bothModes(t, meter.Limit{Max: 3, Per: time.Hour, Deferred: true, Lockout: time.Minute}, func(s *story) {
		for i, failed := range []int64{1, 0, 1, 0, 0, 1} {
			s.settle(i%3, s.want(i%3, meter.Admitted), failed)
		}
		s.RunFor(59 * time.Second)
		s.equal("passed in the lockout", s.drain(0, 1, 2), 0)
		s.RunFor(time.Second)
		s.equal("passed after it", s.drain(0, 1, 2), 3)
	})
}

var daily = meter.Limit{Kind: meter.Day, Max: 2000, Strict: true}

func TestAnEdgeThatLeavesStrandsNothing(t *testing.T) {
	s := newStory(t, sim.Config{Edges: 2}, daily)
	s.want(0, meter.Admitted)
	s.StopEdge(0)
	s.RunFor(time.Second)
	s.StartEdge(0)
	s.RunFor(time.Second)
	s.equal("passed", s.drain(0), daily.Max-1)
}

func TestAnOutageSharesTheRemainder(t *testing.T) {
	for _, refuse := range []bool{false, true} {
		s := newStory(t, sim.Config{Edges: 4, RefuseOnOutage: refuse}, meter.Limit{Kind: meter.Day, Max: 100, Strict: true})
		for i := range 20 {
			s.want(i%4, meter.Admitted)
		}
		s.RunFor(time.Second) // An edge's share leaves out its last grants, until all must have heard of them.
		s.KillReconciler()
		s.RunFor(time.Second)
		waits, share := s.Waits, int64(20)
		if refuse {
			share = 0
		}
		s.equal("one edge's share", s.drain(0), share)
		s.equal("another's", s.drain(1), share)
		s.want(1, meter.Unavailable)
		s.equal("waits", int64(s.Waits-waits), 0)
		s.StartReconciler()
		s.RunFor(time.Second)
		s.equal("the rest", s.drain(2, 0), 80-2*share)
		s.equal("use", s.used(), 100)
	}
}

// An outage under load catches grants on their way, so the edges know different remainders.
func TestAnOutageInAFloodExceedsNoQuota(t *testing.T) {
	limit := meter.Limit{Kind: meter.Day, Max: 1500, Strict: true}
	for seed := range 20 * *seeds {
		w := sim.New(sim.Config{Seed: seed, Edges: 3, Delay: 2 * time.Millisecond, Loss: 0.1})
		w.After(300*time.Millisecond, func() {
			if seed%2 == 0 {
				w.StallJournal(2 * time.Second)
			} else {
				w.KillReconciler()
				w.After(2*time.Second, w.StartReconciler)
			}
		})
		o := w.Offer(limit, func(yield func(sim.Call) bool) {
			for i := 0; i < 5000 && yield(sim.Call{At: sim.Start.Add(time.Duration(i) * time.Millisecond), Edge: i % 3, Cost: 1}); i++ {
			}
		})
		if o.Admitted != limit.Max {
			t.Errorf("seed %d: admitted %d of %d", seed, o.Admitted, limit.Max)
		}
	}
}

func TestANewEdgeGrantsNothingInAnOutage(t *testing.T) {
	s := newStory(t, sim.Config{Edges: 1}, daily)
	s.KillReconciler()
	s.StartEdge(0)
	s.want(0, meter.Unavailable)
}

func TestAQuotaTurnsOverOnceForSkewedEdges(t *testing.T) {
	midnight := (*meter.Calendar)(nil).Period(meter.Day, sim.Start).End
	cfg := sim.Config{Edges: 4, Delay: time.Millisecond, Skew: 400 * time.Millisecond, Start: midnight.Add(-2 * time.Second)}
	limit := meter.Limit{Kind: meter.Day, Max: 20, Strict: true}
	o := sim.New(cfg).Offer(limit, func(yield func(sim.Call) bool) {
		for i := 0; i < 2000 && yield(sim.Call{At: cfg.Start.Add(time.Duration(i) * 2 * time.Millisecond), Edge: i % 4, Cost: 1}); i++ {
		}
	})
	if o.Admitted != 40 || o.Peak(limit) != 20 {
		t.Errorf("admitted %d in two days, %d in one", o.Admitted, o.Peak(limit))
	}
}

// Many counters, several limits a request, and refunds, on a bad network. Afterwards all must agree.
func TestCountersConvergeAfterLoss(t *testing.T) {
	for seed := range 3 * *seeds {
		w := sim.New(sim.Config{Seed: seed, Edges: 4, Delay: 10 * time.Millisecond, Loss: 0.1, Skew: 50 * time.Millisecond, RefuseOnOutage: true})
		rng := rand.New(rand.NewPCG(seed, 0))
		limits := []*meter.Limit{{Kind: meter.Day, Max: 60, Strict: true}, {Kind: meter.Month, Max: 3000, Strict: true}, {Max: 70, Per: time.Hour}}
		claimsOf := func(subject int) (claims []meter.Claim) {
			for i, id := range []int{100 + subject, 200 + subject%2, 300 + subject} {
				claims = append(claims, meter.Claim{Limit: limits[i], Counter: meter.CounterID(id), Cost: 2})
			}
			return claims
		}
		billed := map[meter.CounterID]int64{}
		for i := range 2000 {
			switch i {
			case 700:
				w.KillReconciler()
			case 800:
				w.StartReconciler()
			}
			edge, claims, cost := rng.IntN(4), claimsOf(rng.IntN(20)), rng.Int64N(3)
			w.Request(edge, claims, func(d meter.Decision) {
				w.After(30*time.Millisecond, func() {
					for i := 0; i < len(claims) && d.Verdict == meter.Admitted; i++ {
						c, amount := &claims[i], cost
						// A refund can overtake its charge here, and is exact only if the counter has other use to take.
						if !c.Limit.Kind.IsQuota() || billed[c.Counter] < 6 {
							amount = c.Cost
						}
						w.Edge(edge).Settle(w.Now(), c, amount)
						billed[c.Counter] += amount
					}
				})
			})
			w.RunFor(5 * time.Millisecond)
		}
		w.RunFor(5 * time.Second)
		for subject := range 20 {
			for _, c := range claimsOf(subject) {
				use := w.Reconciler().Peek(w.Now(), c.Counter).Use
				if want := billed[c.Counter]; use.Level+use.Debt != want || want == 0 || c.Limit.Strict && want > c.Limit.Max {
					t.Fatalf("seed %d, counter %d: the reconciler has %+v, and %d was billed", seed, c.Counter, use, want)
				}
				for edge := range 4 {
					if w.Edge(edge).Peek(w.Now(), &c); 2*use.Level > c.Limit.Max && c.Remaining != max(c.Limit.Max-use.Level, 0) {
						t.Fatalf("seed %d, counter %d: edge %d has %d left, and %d is used", seed, c.Counter, edge, c.Remaining, use.Level)
					}
				}
			}
		}
	}
}

func TestAMonthsLeasesDoNotOutlastAChangeToADailyQuota(t *testing.T) {
	for name, killed := range map[string]bool{"held by a live edge": false, "stranded": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, sim.Config{Edges: 2}, meter.Limit{Kind: meter.Month, Max: 1_000_000, Strict: true})
			s.want(0, meter.Admitted)
			edge := 0
			if killed {
				edge = 1
				s.KillEdge(0)
				s.RunFor(12 * time.Second)
			}
			s.limit = &meter.Limit{Kind: meter.Day, Max: 1000, Strict: true}
			s.equal("passed", s.drain(edge), 999)
		})
	}
}

// The reconciler forgets a counter that a refund has emptied, and so has nothing to send an edge that comes back.
func TestAQuotaRefundedDuringALongCutIsNotSpentForEver(t *testing.T) {
	s := newStory(t, sim.Config{Edges: 2}, meter.Limit{Kind: meter.Lifetime, Max: 1})
	claim := s.want(0, meter.Admitted)
	s.Cut(1, true)
	s.settle(0, claim, 0)
	s.RunFor(time.Minute)
	s.Cut(1, false)
	s.RunFor(time.Second)
	s.want(1, meter.Admitted)
}

func TestAnEdgeThatLeavesDuringARenewalStrandsNothing(t *testing.T) {
	s := newStory(t, sim.Config{Edges: 2}, meter.Limit{Kind: meter.Day, Max: 1000, Strict: true})
	s.want(0, meter.Admitted)
	s.Request(0, []meter.Claim{{Limit: s.limit, Counter: 1, Cost: 1}}, func(meter.Decision) {})
	s.RunFor(1100 * time.Microsecond) // the ask has arrived, and its grant is being journalled
	s.StopEdge(0)
	s.RunFor(time.Second)
	s.equal("passed", s.drain(1), 998)
}

func TestAChangeOfRuleThatOnlyRefusesReachesTheReconciler(t *testing.T) {
	midnight := (*meter.Calendar)(nil).Period(meter.Day, sim.Start).End
	s := newStory(t, sim.Config{Edges: 2, Start: midnight.Add(-2 * time.Second)}, meter.Limit{Kind: meter.Month, Max: 100, Strict: true})
	s.want(0, meter.Admitted)
	s.limit = &meter.Limit{Kind: meter.Day, Max: 1, Strict: true}
	s.RunUntil(s.want(0, meter.Refused).Reset)
	s.want(0, meter.Admitted)
}

func TestPrepaidCreditComesBackFromAKilledEdge(t *testing.T) {
	s := newStory(t, sim.Config{Edges: 2}, meter.Limit{Kind: meter.Lifetime, Max: 2000, Strict: true})
	s.want(0, meter.Admitted)
	s.KillEdge(0)
	s.equal("passed", s.drain(1), 1997)
	s.KillEdge(1)
	s.KillReconciler()
	s.RunFor(48 * time.Hour)
	s.StartReconciler()
	s.StartEdge(1)
	s.RunFor(2 * time.Second)
	s.equal("passed two days later", s.drain(1), 2)
}
