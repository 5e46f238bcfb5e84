package meter_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// Requests with handles take no shard's lock, so they race with everything that does.
func TestRunsStayExactUnderEveryOtherCall(t *testing.T) {
	const most = 20_000
	limits := []*meter.Limit{{Max: most, Per: time.Hour}, {Kind: meter.Day, Max: 10 * most}}
	e, now := meter.NewEdge(meter.EdgeConfig{ID: 1}), at("2026-01-01T12:00:00Z")
	var handles [2]meter.Handle
	claim := func(i int, h *meter.Handle) meter.Claim {
		return meter.Claim{Limit: limits[i], Counter: meter.CounterID(i), Handle: h, Cost: 1}
	}
	var told [most]atomic.Int32
	var clock atomic.Int64
	var clients sync.WaitGroup
	for _, claims := range [][]meter.Claim{
		{claim(0, &handles[0]), claim(1, &handles[1])},
		{claim(0, &handles[0]), claim(1, &handles[1])},
		{claim(1, &handles[1]), claim(0, &handles[0])},
		{claim(0, nil), claim(1, new(meter.Handle))},
	} {
		clients.Go(func() {
			for e.Admit(now+meter.Time(clock.Add(1)), claims).Verdict == meter.Admitted {
				told[min(claims[0].Remaining, claims[1].Remaining)].Add(1)
			}
		})
	}
	var done atomic.Bool
	go func() { clients.Wait(); done.Store(true) }()
	var reported [2]int64
	for seq, last := uint64(1), false; ; seq++ {
		ended := done.Load()
		if seq%8 == 0 {
			e.Peek(now, new(claim(0, nil)))
		}
		e.InUse(now, 1)
		e.Sweep(now)
		e.Flush()
		last = ended
		e.Drain(seq, func(charges []meter.Charge) {
			for _, c := range charges {
				reported[c.Counter] += c.Amount
			}
			last = false
		})
		if last {
			break
		}
	}
	if reported != [2]int64{most, most} {
		t.Errorf("reported %v, want %d of each", reported, most)
	}
	for remaining := range told {
		if n := told[remaining].Load(); n != 1 {
			t.Fatalf("%d requests were told that %d remain", n, remaining)
		}
	}
}

func TestTwoClaimsOnOneCounterDoNotHang(t *testing.T) {
	e, now := meter.NewEdge(meter.EdgeConfig{Alone: true}), at("2026-01-01T12:00:00Z")
	cl := meter.Claim{Limit: &meter.Limit{Kind: meter.Day, Max: 100_000}, Counter: 1, Handle: new(meter.Handle), Cost: 1}
	for range 10 {
		e.Admit(now, []meter.Claim{cl, cl})
	}
	if e.Peek(now, &cl); cl.Used != 20 {
		t.Errorf("used %d", cl.Used)
	}
}

func TestARunAnswersAReusedClaimAndEndsWithItsWindow(t *testing.T) {
	e, now := meter.NewEdge(meter.EdgeConfig{Alone: true}), at("2026-01-01T12:00:00Z")
	claims := []meter.Claim{{Limit: &meter.Limit{Kind: meter.Fixed, Max: 100_000, Per: time.Second}, Counter: 1, Handle: new(meter.Handle), Cost: 1}}
	for _, step := range []struct {
		after time.Duration
		used  int64
	}{{0, 1}, {0, 2}, {time.Second - 1, 3}, {time.Second, 1}} {
		claims[0].Refused = true
		if e.Admit(now.Add(step.after), claims); claims[0].Refused || claims[0].Used != step.used {
			t.Errorf("after %s: %+v, want %d used", step.after, claims[0], step.used)
		}
	}
}
