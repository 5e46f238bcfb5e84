package verify

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// chargesAtOnce fit in a batch, even if each spells out its limit.
const chargesAtOnce = 256

// MendCounters moves each counter that differs from the ledger by the part of the difference that is certain, and
// returns those.
func (c Checker) MendCounters(ctx context.Context) ([]CounterDifference, error) {
	found, err := c.compareCounters(ctx)
	if err != nil {
		return nil, err
	}
	rules := charges.NewBook(c.Mirror).RulesAt(time.Time{})
	batch := events.Batch{Boot: rand.Uint64()} //nolint:gosec // It only has to differ from other boots.
	for some := range slices.Chunk(found.Differences, chargesAtOnce) {
		adjustments := make([]meter.Charge, len(some))
		for i, d := range some {
			s, account := d.standing, c.Mirror.Account(d.Account)
			rule := rules.Rule(s.Limit, account.Overrides)
			if s.Credit != nil {
				rule = s.Credit.Rule
			}
			at := min(meter.TimeOf(time.Now()), s.Period.End-1) // A period that has just ended must not pass this on.
			adjustments[i] = meter.Adjustment(s.Counter(), rule, account.Calendar, at, d.shortfall.Div(s.Limit.Quantity(1)).IntPart())
		}
		batch.Seq, batch.Charges = batch.Seq+1, new(bus.Codec).AppendCharges(nil, adjustments)
		data, err := batch.Encode()
		if err == nil {
			err = c.Bus.PublishBatch(batch.Boot, batch.Seq, data)(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("adjust the counters: %w", err)
		}
	}
	return found.Differences, nil
}
