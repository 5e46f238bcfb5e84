package quota

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// A Job sets counters to values that it works out. Its name has a space, which no key's subject has.
type Job string

// The jobs, whose counters do not overlap.
const (
	PricingCaps Job = "spend limits"
	Rebuilding  Job = "rebuilt counters"
)

const (
	// MostAdjustments fit a batch with room to spare, if each has a rule of its own.
	MostAdjustments = 2000
	// turnTimeout bounds the wait for the reconciler to count a batch.
	turnTimeout = 10 * time.Second
)

// These hold the counter of turns and each turn's receipt, and limit nothing.
var (
	turnRule    = meter.Limit{Kind: meter.Lifetime, Max: meter.MaxAmount}
	receiptRule = meter.Limit{Kind: meter.Sliding, Max: meter.MaxAmount, Per: time.Minute}
)

// ErrTurnLost means that another process adjusted the counters first, and that none of these adjustments count.
var ErrTurnLost = errors.New("another process adjusted the counters first")

// A Turn lets one process adjust counters by what it has read of them.
//
// A difference must count once, and only on the value that it was taken from. So a job's batches share one boot, and
// each also adds 1 to a counter of turns. A process reads that counter first, and gives its batch the next number. The
// reconciler counts one batch of each number, so one that rests on an older reading, from another process or from before
// a crash, is dropped whole.
type Turn struct {
	bus *bus.Bus
	// boot also names the counter of turns.
	boot  uint64
	taken int64
}

func (j Job) boot(rules *charges.Rules) uint64 { return rules.Hasher.Key("", string(j)) }

// NextTurn must come before the reading of the counters that the turn will adjust.
func (j Job) NextTurn(ctx context.Context, b *bus.Bus, rules *charges.Rules) (*Turn, error) {
	turns := []meter.Claim{{Limit: &turnRule, Counter: meter.CounterID(j.boot(rules))}}
	err := fleet.Peek(ctx, b, meter.TimeOf(time.Now()), turns)
	return &Turn{b, j.boot(rules), turns[0].Used}, err
}

// Adjust sends up to MostAdjustments, and waits until the reconciler has counted them. The process then has the next
// turn too, for other counters of the same reading.
func (t *Turn) Adjust(ctx context.Context, adjustments []meter.Charge) error {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	claims := []meter.Claim{{Limit: &turnRule, Counter: meter.CounterID(t.boot)}, {Limit: &receiptRule, Counter: meter.CounterID(unique())}}
	turns, receipt, number := &claims[0], &claims[1], t.taken+1
	adjustments = slices.Clip(adjustments)
	for _, cl := range claims {
		adjustments = append(adjustments, meter.Adjustment(cl.Counter, cl.Limit, nil, meter.TimeOf(time.Now()), 1))
	}
	err := publish(ctx, t.bus, t.boot, uint64(number), adjustments)
	for err == nil && turns.Used < number {
		select {
		case <-ctx.Done():
			err = errors.New("the reconciler has not counted the last adjustments")
		case <-time.After(meter.PollEvery):
			err = fleet.Peek(ctx, t.bus, meter.TimeOf(time.Now()), claims)
		}
	}
	if err != nil {
		return err
	} else if receipt.Used == 0 {
		return ErrTurnLost
	}
	t.taken = number
	return nil
}

// SkipTurns moves every job far past the numbers that it has used. A restored log can lack some turns and hold later
// ones, and then the next number is taken for good. No job may be running.
func SkipTurns(ctx context.Context, b *bus.Bus, rules *charges.Rules) error {
	var skips []meter.Charge
	for _, j := range []Job{PricingCaps, Rebuilding} {
		skips = append(skips, meter.Adjustment(meter.CounterID(j.boot(rules)), &turnRule, nil, meter.TimeOf(time.Now()), 1<<24))
	}
	return publish(ctx, b, unique(), 1, skips)
}

func unique() uint64 { return rand.Uint64() } //nolint:gosec // It only has to differ from others.

func publish(ctx context.Context, b *bus.Bus, boot, seq uint64, all []meter.Charge) error {
	data, err := events.Batch{Boot: boot, Seq: seq, Charges: new(bus.Codec).AppendCharges(nil, all)}.Encode()
	if err != nil {
		return err
	}
	return b.PublishBatch(boot, seq, data)(ctx)
}
