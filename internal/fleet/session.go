package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	// stopTimeout bounds the last snapshot. One that is cut short only makes the next start longer.
	stopTimeout = 5 * time.Second
	// staleAfter is how long the journal may hold updates up. Edges may be in an outage after that, and must not be
	// called back from it before the reconciler has read their reports.
	staleAfter = meter.MaxWait
	// skewWarning is the difference of clocks that is worth an operator's attention.
	skewWarning = 5 * time.Second
)

// A session is one process's turn as the active reconciler. One goroutine runs it.
type session struct {
	bus     *bus.Bus
	journal *bus.Journal
	epoch   uint64
	log     zerolog.Logger
	rare    zerolog.Logger // for what may happen on every message
	clock   *meter.Clock
	stats   *atomic.Pointer[Stats]

	state      *meter.Reconciler
	logSeq     uint64
	checkpoint checkpoint
	background sync.WaitGroup

	codec   bus.Codec
	buf     []byte
	charges []meter.Charge
}

type logMessage struct {
	seq  uint64
	data []byte
}

// An arrival is a report with the time it came, which is long ago if the journal was stalled.
type arrival struct {
	data []byte
	at   meter.Time
}

func newSession(b *bus.Bus, journal *bus.Journal, epoch uint64, log zerolog.Logger) *session {
	return &session{
		bus: b, journal: journal, epoch: epoch, log: log, rare: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		clock: meter.NewClock(time.Now), state: meter.NewReconciler(), checkpoint: checkpoint{at: time.Now()},
	}
}

// serve reconciles until ctx ends or another reconciler takes over.
func (s *session) serve(ctx context.Context) error {
	// Work in hand outlives ctx for a moment, so that a stop ends with a snapshot.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer s.background.Wait()
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, cancel) })()

	messages := s.follow(work)
	if err := s.catchUp(ctx, messages); err != nil {
		return err
	}
	reports := make(chan arrival, 1024)
	unsubscribe, err := s.bus.OnReport(func(report []byte) {
		select {
		case reports <- arrival{report, s.clock.Now()}:
		default: // edges repeat what matters
		}
	})
	if err != nil {
		return err
	}
	defer unsubscribe()
	peeks := make(chan peek, 64)
	stopPeeks, err := s.bus.OnPeek(func(request []byte, answer func([]byte)) {
		select {
		case peeks <- peek{request, answer}:
		case <-work.Done():
		}
	})
	if err != nil {
		return err
	}
	defer stopPeeks()
	rosters, stopRosters, err := s.askedForRoster()
	if err != nil {
		return err
	}
	defer stopRosters()
	s.state.Start(s.clock.Now(), s.epoch)
	s.publishStats()
	counters, _ := s.state.Len()
	s.log.Info().Int("counters", counters).Msg("the reconciler is active")

	poll, sweep := time.NewTicker(meter.PollEvery), time.NewTicker(time.Second)
	defer poll.Stop()
	defer sweep.Stop()
	for err == nil && ctx.Err() == nil {
		select {
		case m := <-messages:
			s.charge(m)
		case report := <-reports:
			err = s.report(report)
		case p := <-peeks:
			s.answer(p)
		case answer := <-rosters:
			answer(bus.Roster{At: s.clock.Now(), Members: s.state.Roster()})
		case <-sweep.C:
			s.clock.Sync()
			s.state.Sweep(s.clock.Now())
			s.publishStats()
		case <-poll.C:
		case <-ctx.Done():
		}
		if err == nil {
			err = s.step(work, messages, reports)
		}
	}
	if err != nil || !s.bus.Connected() {
		return err
	}
	for err = s.beginSnapshot(work, reports); err == nil && len(s.checkpoint.parts) > 0; {
		err = s.continueSnapshot(work)
	}
	s.background.Wait()
	return err
}

// follow reads the log from the session's place in it, until ctx ends.
func (s *session) follow(ctx context.Context) <-chan logMessage {
	messages := make(chan logMessage, 64)
	deliver := func(seq uint64, data []byte) {
		select {
		case messages <- logMessage{seq, data}:
		case <-ctx.Done():
		}
	}
	go func(after uint64) {
		// Batches are counted by their own numbers, so a new log can safely be read from its start.
		for ; errors.Is(s.bus.Follow(ctx, after, deliver), bus.ErrLogReplaced); after = 0 {
			s.log.Warn().Msg("the log was replaced; reading the new one from its start")
		}
	}(s.logSeq)
	return messages
}

// catchUp counts all that is in the log now, so that the first budgets are no older than those the edges hold.
func (s *session) catchUp(ctx context.Context, messages <-chan logMessage) error {
	for {
		first, last, err := s.bus.LogSpan(ctx)
		if err != nil || first > last {
			return err
		}
		for stalled := false; !stalled; {
			if s.logSeq >= last {
				return nil
			}
			select {
			case m := <-messages:
				s.charge(m)
			case <-time.After(time.Second):
				stalled = true
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// step takes what else has arrived, answers it, and moves the snapshot on.
func (s *session) step(ctx context.Context, messages <-chan logMessage, reports <-chan arrival) error {
	for range len(messages) {
		s.charge(<-messages)
	}
	switch err := s.grant(ctx, reports); {
	case err != nil:
		return err
	case len(s.checkpoint.parts) > 0:
		return s.continueSnapshot(ctx)
	case s.checkpoint.due() && s.bus.Connected():
		return s.beginSnapshot(ctx, reports)
	}
	return nil
}

// grant takes the waiting reports, makes the grants durable, and then sends the updates.
func (s *session) grant(ctx context.Context, reports <-chan arrival) error {
	for range len(reports) {
		if err := s.report(<-reports); err != nil {
			return err
		}
	}
	journal, updates := s.state.Flush(s.clock.Now())
	began := time.Now()
	for _, state := range journal {
		if err := s.append(ctx, &bus.Entry{State: state}); err != nil {
			return err
		}
	}
	if time.Since(began) < staleAfter {
		for i := range updates {
			s.buf = s.codec.AppendUpdate(s.buf[:0], &updates[i])
			if err := s.bus.SendUpdate(updates[i].Edge, s.buf); err != nil && s.bus.Connected() {
				s.rare.Error().Err(err).Msg("cannot send budgets to an edge")
			}
		}
	}
	return nil
}

func (s *session) charge(m logMessage) {
	s.logSeq = m.seq
	s.checkpoint.behind += len(m.data) + entryOverhead
	batch, err := events.ReadHeader(m.data)
	s.charges = s.charges[:0]
	if err == nil && len(batch.Charges) > 0 {
		s.charges, err = s.codec.ReadCharges(batch.Charges, s.charges)
	}
	if err != nil {
		s.rare.Error().Err(err).Uint64("seq", m.seq).Msg("the reconciler skipped an unreadable message in the log")
		return
	}
	s.state.Charge(s.clock.Now(), batch.Boot, batch.Seq, s.charges)
}

func (s *session) report(a arrival) error {
	r, err := s.codec.ReadReport(a.data)
	if err != nil {
		s.rare.Error().Err(err).Msg("cannot read an edge's report")
		return nil
	}
	if r.Epoch > s.epoch {
		return bus.ErrFenced
	}
	if skew := r.At.Sub(a.at); skew.Abs() > skewWarning {
		s.rare.Warn().Stringer("skew", skew).Msgf("edge %016x is far from the reconciler's clock; its limits will be inexact", r.Edge)
	}
	s.state.Report(s.clock.Now(), r)
	return nil
}
