package meter_test

import (
	"slices"
	"testing"

	"github.com/weirmeter/weir/pkg/meter"
)

func TestAWaitingRequestGoesAheadOfABacklogOfAsks(t *testing.T) {
	e, now := meter.NewEdge(meter.EdgeConfig{ID: 1}), at("2026-01-01T00:00:00Z")
	quota := &meter.Limit{Kind: meter.Day, Max: 1, Strict: true}
	first := meter.Update{Epoch: 1, Seq: 1, Loaded: true, Size: 1}
	for id := range meter.CounterID(10_000) {
		first.Budgets = append(first.Budgets, meter.Budget{Counter: id + 1, Limit: quota, Use: meter.Use{At: now, Open: 1}})
	}
	e.Apply(now, &first)
	e.Apply(now, &meter.Update{Epoch: 2, Seq: 1, Loaded: true, Size: 1}) // a new reconciler puts them all in doubt
	asks := e.Poll(now).Asks

	e.Await(now, []meter.Claim{{Limit: quota, Cost: 1}}, func(meter.Decision) {})
	asks = append(asks, e.Poll(now).Asks...)
	if !slices.ContainsFunc(asks, func(a meter.Ask) bool { return a.Need > 0 }) {
		t.Error("the next report does not ask for the request")
	}
	for r := e.Poll(now); r != nil; r = e.Poll(now) {
		asks = append(asks, r.Asks...)
	}
	if len(asks) != 10_001 {
		t.Errorf("%d asks in all", len(asks))
	}
}

// Otherwise a killed edge would leave the quota below the ledger.
func TestABusyQuotasChargesGoWithTheNextBatch(t *testing.T) {
	e, now := meter.NewEdge(meter.EdgeConfig{ID: 1}), at("2026-01-01T00:00:00Z")
	quota := &meter.Limit{Kind: meter.Month, Max: 1_000_000}
	for seq := range uint64(3) {
		for range 100 {
			e.Admit(now, []meter.Claim{{Limit: quota, Counter: 1, Cost: 1}})
		}
		var sum, charges int64
		e.Drain(seq+1, func(batch []meter.Charge) {
			for _, c := range batch {
				sum, charges = sum+c.Amount, charges+1
			}
		})
		if sum != 100 || charges > 2 {
			t.Errorf("batch %d carries %d of 100, in %d charges", seq+1, sum, charges)
		}
	}
}
