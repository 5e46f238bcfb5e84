package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

// maxPeek is how many counters one request reads, so that the answer fits a message however busy they are.
const maxPeek = 128

// Peek fills in each claim's Used, Remaining and Reset from the reconciler's counters, and charges nothing. It fails
// with bus.ErrNoReconciler while none is active.
func Peek(ctx context.Context, b *bus.Bus, now meter.Time, claims []meter.Claim) error {
	var codec bus.Codec
	for part := range slices.Chunk(claims, maxPeek) {
		records := make([]meter.Record, len(part))
		for i, cl := range part {
			records[i] = meter.Record{Counter: cl.Counter, Limit: *cl.Limit}
		}
		answer, err := b.Peek(ctx, codec.AppendPeek(nil, records))
		if err == nil {
			records, err = codec.ReadPeek(answer)
		}
		if err != nil {
			return fmt.Errorf("read the fleet's counters: %w", err)
		}
		view := meter.NewEdge(meter.EdgeConfig{Alone: true})
		view.Restore(now, records)
		for i := range part {
			view.Peek(now, &part[i])
		}
	}
	return nil
}

type peek struct {
	request []byte
	answer  func([]byte)
}

func (s *session) answer(p peek) {
	records, err := s.codec.ReadPeek(p.request)
	if err != nil {
		s.rare.Error().Err(err).Msg("cannot read a request for counters")
		return
	}
	for i, r := range records {
		records[i] = s.state.Peek(s.clock.Now(), r.Counter)
	}
	p.answer(s.codec.AppendPeek(nil, records))
}
