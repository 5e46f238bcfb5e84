package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
)

const (
	// standbyPoll is how often a standby asks whether a reconciler is active.
	standbyPoll = 200 * time.Millisecond
	// activePatience is how long the active one may leave that unanswered.
	activePatience = 2 * time.Second
)

// errUnreadable marks stored state that waiting will not make readable.
var errUnreadable = errors.New("the reconciler's journal is unreadable")

// Run is the fleet's reconciler, or a standby for it, until ctx ends. It rides out outages, and returns an
// error only for stored state that it cannot read.
func (r *Reconciler) Run(ctx context.Context, b *bus.Bus, log zerolog.Logger) error {
	for ctx.Err() == nil {
		switch err := r.takeOver(ctx, b, log); {
		case errors.Is(err, errUnreadable):
			return err
		case err != nil && ctx.Err() == nil:
			log.Warn().Err(err).Msg("the reconciler is standing by")
		}
		select {
		case <-ctx.Done():
		case <-time.After(standbyPoll):
		}
	}
	return nil
}

// takeOver serves as the reconciler if none answers. A wrong guess costs time, never safety: the claim is an entry in
// the journal, after which the earlier reconciler can grant nothing.
func (r *Reconciler) takeOver(ctx context.Context, b *bus.Bus, log zerolog.Logger) error {
	if !b.Connected() || b.AskActive(ctx, activePatience) == nil {
		return nil
	}
	journal, last, err := b.OpenJournal(ctx)
	if err != nil {
		return err
	}
	// Opening may have waited out an outage, or another standby's claim.
	if b.AskActive(ctx, standbyPoll) == nil {
		return nil
	}
	// The clock keeps epochs rising even if the journal is ever deleted.
	s := newSession(b, journal, uint64(time.Now().UnixMilli()), log)
	if last != nil {
		entry, err := s.codec.ReadEntry(last)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreadable, err)
		}
		s.epoch = max(s.epoch, entry.Epoch+1)
	}
	stop, err := b.AnswerActive()
	if err != nil {
		return err
	}
	defer stop()
	if err := s.append(ctx, &bus.Entry{}); errors.Is(err, bus.ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.restore(ctx); err != nil {
		return err
	}
	s.stats = &r.stats
	defer r.stats.Store(nil)
	return s.serve(ctx)
}
