package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/meter"
)

// MendCounters moves each counter that differs from the ledger by the part of the difference that is certain, and
// returns those. If another process moves some first, it compares again.
func (c Checker) MendCounters(ctx context.Context) (mended []CounterDifference, err error) {
	for {
		some, err := c.mendInTurn(ctx)
		if mended = append(mended, some...); !errors.Is(err, quota.ErrTurnLost) {
			return mended, err
		}
	}
}

func (c Checker) mendInTurn(ctx context.Context) (mended []CounterDifference, err error) {
	if err := c.begin(ctx, "Mending counters"); err != nil {
		return nil, err
	}
	rules := charges.NewBook(c.Mirror).RulesAt(time.Time{})
	if rules == nil {
		return nil, nil
	}
	turn, err := awaitReconciler(ctx, func() (*quota.Turn, error) { return quota.Rebuilding.NextTurn(ctx, c.Bus, rules) })
	if err != nil {
		return nil, err
	}
	found, err := c.compareCounters(ctx)
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(found.Differences, quota.MostAdjustments) {
		adjustments := make([]meter.Charge, len(some))
		for i, d := range some {
			adjustments[i] = d.standing.Adjustment(d.shortfall, time.Now())
		}
		if err := turn.Adjust(ctx, adjustments); err != nil {
			return mended, fmt.Errorf("adjust the counters: %w", err)
		}
		mended = append(mended, some...)
	}
	return mended, nil
}
