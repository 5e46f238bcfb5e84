package ledger

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// A tally sums the charges of one message of the outside stream, for each counter and expiry. Its zero value is empty.
type tally struct {
	charges []meter.Charge
	index   map[tallyKey]int
}

type tallyKey struct {
	counter meter.CounterID
	expiry  meter.Time
}

func (t *tally) add(charges []meter.Charge) {
	for _, c := range charges {
		key := tallyKey{c.Counter, c.Expiry}
		if i, ok := t.index[key]; ok {
			sum := &t.charges[i]
			sum.Amount, sum.At = min(max(sum.Amount+c.Amount, -meter.MaxAmount), meter.MaxAmount), max(sum.At, c.At)
			continue
		}
		if t.index == nil {
			t.index = map[tallyKey]int{}
		}
		t.index[key], t.charges = len(t.charges), append(t.charges, c)
	}
}

// publish sends the charges to the log as the batch with the message's number, which the reconciler counts once. It does
// so even if there are none, since the reconciler remembers every gap. Charges that do not fit go as the batches of a
// boot that follows from that number. It returns what to wait for.
func (t *tally) publish(b *bus.Bus, boot, seq uint64) (waits []func(context.Context) error) {
	overflow := fnv.New64a()
	_, _ = overflow.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, boot), seq))
	for i, part := range encodeCharges(t.charges) {
		batch := events.Batch{Boot: boot, Seq: seq, Charges: part}
		if i > 0 {
			batch.Boot, batch.Seq = overflow.Sum64(), uint64(i)
		}
		data, err := batch.Encode()
		if err != nil {
			return append(waits, func(context.Context) error { return err })
		}
		waits = append(waits, b.PublishBatch(batch.Boot, batch.Seq, data))
	}
	return waits
}

// encodeCharges returns one or more parts that each fit in a batch.
func encodeCharges(charges []meter.Charge) [][]byte {
	if len(charges) == 0 {
		return [][]byte{nil}
	}
	if data := new(bus.Codec).AppendCharges(nil, charges); len(data) <= events.MaxChargeBytes {
		return [][]byte{data}
	}
	half := len(charges) / 2
	return append(encodeCharges(charges[:half]), encodeCharges(charges[half:])...)
}

func awaitAll(ctx context.Context, waits []func(context.Context) error) error {
	for _, wait := range waits {
		if err := wait(ctx); err != nil {
			return fmt.Errorf("publish charges to the log: %w", err)
		}
	}
	return nil
}
