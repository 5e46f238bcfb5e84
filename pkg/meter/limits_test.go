package meter_test

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/weirmeter/weir/pkg/meter"
)

func at(text string) meter.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return meter.TimeOf(t)
}

func zone(name string) *time.Location {
	z, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return z
}

// A story drives one edge on its own through time.
type story struct {
	*testing.T
	edge *meter.Edge
	now  meter.Time
}

func newStory(t *testing.T) *story {
	return &story{t, meter.NewEdge(meter.EdgeConfig{Alone: true}), at("2026-01-01T00:00:00Z")}
}

func (s *story) wait(d time.Duration) { s.now = s.now.Add(d) }

func (s *story) want(verdict meter.Verdict, claims ...meter.Claim) []meter.Claim {
	s.Helper()
	if d := s.edge.Admit(s.now, claims); d.Verdict != verdict {
		s.Fatalf("at %v: verdict %d, want %d; claims %+v", s.now.Std(), d.Verdict, verdict, claims)
	}
	return claims
}

func (s *story) allowed(claim meter.Claim) *meter.Claim {
	s.Helper()
	return &s.want(meter.Admitted, claim)[0]
}

func (s *story) denied(claim meter.Claim, wait time.Duration) {
	s.Helper()
	if got := s.want(meter.Refused, claim)[0].Reset.Sub(s.now); got != wait {
		s.Fatalf("told to wait %v, want %v", got, wait)
	}
}

// offer sends n requests at once and returns how many pass.
func (s *story) offer(n int, claims ...meter.Claim) (passed int) {
	for range n {
		if s.edge.Admit(s.now, claims).Verdict == meter.Admitted {
			passed++
		}
	}
	return passed
}

func (s *story) remaining(claim meter.Claim) int64 {
	s.edge.Peek(s.now, &claim)
	return claim.Remaining
}

func (s *story) equal(what string, got, want any) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: %v, want %v", what, got, want)
	}
}

func one(id meter.CounterID, l meter.Limit) meter.Claim { return costing(1, id, l) }

func costing(cost int64, id meter.CounterID, l meter.Limit) meter.Claim {
	return meter.Claim{Limit: &l, Counter: id, Cost: cost}
}

func TestFixedWindowFreesOnTheClock(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Kind: meter.Fixed, Max: 10, Per: time.Minute})
	s.equal("passed", s.offer(10, c), 10)
	s.wait(20 * time.Second)
	s.denied(c, 40*time.Second)
	s.wait(40 * time.Second)
	s.allowed(c)
}

func TestSlidingWindowAdmitsItsNumber(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Max: 17, Per: 30 * time.Second})
	passed := 0
	for range 60 {
		passed += s.offer(1, c)
		s.wait(time.Second / 2)
	}
	s.equal("passed", passed, 17)
}

func TestBucketRefillsEvenly(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Kind: meter.Bucket, Max: 4, Per: time.Second, Burst: 10})
	s.equal("burst", s.offer(20, c), 10)
	s.denied(c, 250*time.Millisecond)
	s.wait(time.Second)
	s.equal("after a second", s.offer(20, c), 4)
}

func TestARefusalChargesNoLimit(t *testing.T) {
	second, minute := one(1, meter.Limit{Max: 1, Per: time.Second}), one(2, meter.Limit{Max: 10, Per: time.Minute})
	for _, claims := range [][]meter.Claim{{second, minute}, {minute, second}} {
		s := newStory(t)
		s.equal("passed", s.offer(10, claims...), 1)
		s.equal("left for the minute", s.remaining(minute), int64(9))
	}
	s := newStory(t)
	key := one(66, meter.Limit{Max: 2, Per: time.Minute}) // in the same shard as the account's counter
	s.equal("passed", s.offer(20, key, minute), 2)
	s.equal("left for the account", s.remaining(minute), int64(8))
}

func TestUseSurvivesAChangeOfRule(t *testing.T) {
	s := newStory(t)
	hundred, ten := one(1, meter.Limit{Max: 100, Per: time.Hour}), one(1, meter.Limit{Max: 10, Per: time.Hour})
	s.offer(30, hundred)
	s.denied(ten, time.Hour)
	s.equal("left of ten", s.remaining(ten), int64(0))
	s.equal("left of a hundred", s.remaining(hundred), int64(70))
	s.denied(one(1, meter.Limit{Max: 10, Per: time.Minute}), time.Minute) // kept, but only as long as the new rule would
}

func TestCosts(t *testing.T) {
	s, l := newStory(t), meter.Limit{Kind: meter.Day, Max: 100}
	s.denied(costing(5*26, 1, l), 24*time.Hour)
	s.equal("left", s.allowed(costing(100, 1, l)).Remaining, int64(0))
	s.allowed(costing(0, 1, l))
	s.denied(one(2, meter.Limit{Max: 0, Per: time.Minute}), time.Minute)
}

func TestACallDearerThanTheLimitIsOwed(t *testing.T) {
	s, l := newStory(t), meter.Limit{Max: 300, Per: time.Second}
	s.allowed(costing(1, 1, l))
	s.denied(costing(1000, 1, l), time.Second)
	s.wait(time.Second)
	s.allowed(costing(1000, 1, l))
	s.denied(costing(200, 1, l), 3*time.Second)
	s.denied(costing(201, 1, l), 4*time.Second)
	s.wait(3 * time.Second)
	s.allowed(costing(200, 1, l))
}

func TestAHugeDebtIsWorkedOutAtOnce(t *testing.T) {
	s, l := newStory(t), meter.Limit{Max: 1, Per: time.Millisecond}
	s.allowed(costing(1e12, 1, l))
	s.denied(one(1, l), 1e12*time.Millisecond)
	s.allowed(costing(meter.MaxAmount, 2, l))
	s.want(meter.Refused, one(2, l))
}

func TestSettling(t *testing.T) {
	s := newStory(t)
	rate, quota := costing(10, 1, meter.Limit{Max: 100, Per: time.Second}), costing(10, 2, meter.Limit{Kind: meter.Day, Max: 100})
	for _, c := range []meter.Claim{rate, quota} {
		held := s.allowed(c)
		s.edge.Settle(s.now, held, 4)
		s.edge.Settle(s.now, held, 0) // settled already
		s.equal("left after a refund", s.remaining(c), int64(96))
		s.edge.Settle(s.now, s.allowed(c), 246)
	}
	s.wait(2 * time.Second)
	s.equal("the rate limit's excess is owed", s.remaining(rate), int64(50))
	s.denied(quota, 24*time.Hour-2*time.Second)
	s.wait(24 * time.Hour)
	s.equal("the next day is fresh", s.remaining(quota), int64(100))

	late := s.allowed(quota)
	s.wait(24 * time.Hour)
	s.allowed(quota)
	s.edge.Settle(s.now, late, 0)
	s.equal("yesterday's refund is not today's", s.remaining(quota), int64(90))
}

func TestConcurrency(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Kind: meter.Concurrent, Max: 2})
	first := s.allowed(c)
	s.allowed(c)
	s.wait(time.Hour)
	s.edge.Sweep(s.now)
	s.denied(c, time.Second)
	s.edge.Settle(s.now, first, 0)
	s.allowed(c)
}

func TestLockout(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Max: 2, Per: time.Hour, Deferred: true, Lockout: 15 * time.Minute})
	a, b := s.allowed(c), s.allowed(c)
	s.denied(c, time.Second) // attempts in flight hold places
	s.edge.Settle(s.now, a, 1)
	s.edge.Settle(s.now, b, 0) // and start no lockout
	s.wait(time.Minute)
	s.edge.Settle(s.now, s.allowed(c), 1)
	s.denied(c, 15*time.Minute)
	s.wait(15 * time.Minute)
	s.equal("fresh afterwards", s.remaining(c), int64(2))
}

func TestShadowRefusesNothing(t *testing.T) {
	s, marked := newStory(t), 0
	for range 5 {
		if s.allowed(one(1, meter.Limit{Max: 2, Per: time.Minute, Shadow: true})).Refused {
			marked++
		}
	}
	s.equal("would-be refusals", marked, 3)
}

func TestQuotasFollowTheCalendar(t *testing.T) {
	s, month := newStory(t), one(1, meter.Limit{Kind: meter.Month, Max: 1})
	s.allowed(month)
	s.now = at("2026-01-31T23:00:00Z")
	s.edge.Sweep(s.now)
	s.denied(month, time.Hour)
	s.now = at("2026-02-01T00:00:00Z")
	s.allowed(month)

	day := one(2, meter.Limit{Kind: meter.Day, Max: 1})
	day.Calendar = meter.NewCalendar(meter.Era{Zone: zone("Asia/Seoul"), AnchorDay: 1})
	s.now = at("2026-02-01T14:59:59Z")
	s.allowed(day)
	s.denied(day, time.Second)
	s.wait(time.Second)
	s.allowed(day)
}

func TestTheClockStepsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var step time.Duration // the fake clock starts at midnight, so the step crosses into yesterday
		clock := meter.NewClock(func() time.Time { return time.Now().Add(step) })
		s := newStory(t)
		rate, quota := one(1, meter.Limit{Max: 5, Per: time.Second}), one(2, meter.Limit{Kind: meter.Day, Max: 3})
		rates, quotas := 0, 0
		for i := range 10_000 {
			if i == 5000 {
				step = -time.Hour
			}
			if i%100 == 0 {
				clock.Sync()
			}
			s.now = clock.Now()
			rates, quotas = rates+s.offer(1, rate), quotas+s.offer(1, quota)
			time.Sleep(10 * time.Millisecond)
		}
		if rates < 495 || rates > 500 || quotas != 3 {
			t.Fatalf("in 100 s: %d passed 5 a second and %d passed a quota of 3", rates, quotas)
		}
	})
}

func TestRestoreKeepsQuotasWhenTheClockIsBehind(t *testing.T) {
	s := newStory(t)
	quota, hourly := one(1, meter.Limit{Kind: meter.Day, Max: 1}), one(2, meter.Limit{Max: 1, Per: time.Hour})
	s.want(meter.Admitted, quota, hourly, one(3, meter.Limit{Max: 1, Per: time.Second}))
	records := s.edge.Changed()
	s.equal("records", len(records), 2)
	s.equal("records with no change", len(s.edge.Changed()), 0)

	s = newStory(t)
	s.wait(-5 * time.Hour)
	s.edge.Restore(s.now, records)
	s.denied(quota, 29*time.Hour)
	s.denied(hourly, time.Hour)
}

func TestMemoryReturnsAfterTheWindow(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	const subjects = 1_000_000
	s, c := newStory(t), one(0, meter.Limit{Max: 2, Per: time.Minute})
	before := heap()
	for c.Counter = range meter.CounterID(subjects) {
		s.offer(1, c)
	}
	if each := (heap() - before) / subjects; each > 300 || s.edge.Len() != subjects {
		t.Errorf("%d counters of %d bytes", s.edge.Len(), each)
	}
	s.wait(62 * time.Second)
	s.edge.Sweep(s.now)
	if left := heap() - before; left > 1<<20 || s.edge.Len() > 0 {
		t.Errorf("%d counters and %d bytes are left", s.edge.Len(), left)
	}
}

func TestConcurrentRequestsGetExactlyTheLimit(t *testing.T) {
	s := newStory(t)
	a, b := one(1, meter.Limit{Max: 1000, Per: time.Minute}), one(2, meter.Limit{Kind: meter.Day, Max: 5000})
	var passed atomic.Int64
	var wg sync.WaitGroup
	for _, claims := range [][]meter.Claim{{a, b}, {b, a}, {a, b}, {b, a}} {
		wg.Go(func() { passed.Add(int64(s.offer(1000, claims...))) })
	}
	wg.Wait()
	s.equal("passed", passed.Load(), int64(1000))
	s.equal("left of the quota", s.remaining(b), int64(4000))
}

func TestUseReportedAfterwardsStopsTheNextRequest(t *testing.T) {
	s, c := newStory(t), costing(0, 1, meter.Limit{Kind: meter.Lifetime, Max: 1000, Afterwards: true})
	s.edge.Settle(s.now, s.allowed(c), 999)
	s.edge.Settle(s.now, s.allowed(c), 500)
	s.wait(10 * 365 * 24 * time.Hour)
	s.edge.Sweep(s.now)
	s.equal("used", s.want(meter.Refused, c)[0].Used, int64(1499))
}

func TestAQuotaFromAClockFarAheadFreezesNoOtherLimit(t *testing.T) {
	s := newStory(t)
	quota, rate := one(1, meter.Limit{Kind: meter.Day, Max: 3}), one(2, meter.Limit{Max: 1, Per: time.Second})
	s.allowed(quota)
	records := s.edge.Changed()

	s = newStory(t)
	s.wait(-5 * time.Hour)
	s.edge.Restore(s.now, records)
	for range 2 {
		s.equal("decision", s.edge.Admit(s.now, []meter.Claim{quota, rate}), meter.Decision{Verdict: meter.Admitted, At: s.now})
		s.wait(time.Second)
	}
	s.denied(quota, 29*time.Hour-2*time.Second)
}

// Each cost that overruns what is free splits a slot, and debt carries the pieces from window to window.
func TestLateCostsKeepABusyWindowSmall(t *testing.T) {
	s, c := newStory(t), one(1, meter.Limit{Max: 1_000_000, Per: time.Hour})
	rng := rand.New(rand.NewPCG(1, 1))
	for range 40_000 {
		if claims := []meter.Claim{c}; s.edge.Admit(s.now, claims).Verdict == meter.Admitted {
			s.edge.Settle(s.now, &claims[0], 1+rng.Int64N(1000))
		}
		s.wait(time.Duration(rng.Int64N(int64(2 * time.Second))))
	}
	if n := len(s.edge.Changed()[0].Use.Slots); n > 201 {
		t.Errorf("%d slots", n)
	}
}

// A counter with an empty slot is refused by the readers of budgets and snapshots.
func TestSaturatedUseLeavesNoEmptySlot(t *testing.T) {
	r, l, now := meter.NewReconciler(), &meter.Limit{Per: time.Hour, Afterwards: true}, at("2026-01-01T00:00:00Z")
	for seq := range uint64(1300) {
		now = now.Add(time.Second)
		r.Charge(now, 1, seq+1, []meter.Charge{meter.Adjustment(1, l, nil, now, meter.MaxAmount)})
	}
	if slots := r.Peek(now, 1).Use.Slots; slots[len(slots)-1].Amount == 0 {
		t.Error("the newest slot is empty")
	}
}
