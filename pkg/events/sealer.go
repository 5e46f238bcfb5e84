package events

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// sealEvery is the least time between small batches. The log pays an fsync for each, and a killed edge loses one.
	sealEvery = 6 * time.Millisecond
	// retryFull is the time between attempts to write to a full spool.
	retryFull = 50 * time.Millisecond
	// batchTarget is the size of events at which a batch takes no more runs. With the largest run and the longest
	// charges on top, it stays within MaxBatchBytes.
	batchTarget = 512 << 10
	manyCharges = 16 << 10
)

// The sealer is the one goroutine that numbers batches and appends them to the spool.
type sealer struct {
	// awake says that a seal is due. full is Recorder.Full; blocked says that it is so because a write failed. These are
	// read for every request, and kept apart from what changes with every batch.
	awake, full, blocked atomic.Bool
	_                    [128]byte

	boot      uint64
	charges   func(seq uint64, dst []byte) []byte
	buffers   *buffers
	publisher *publisher
	log       zerolog.Logger
	// fullLog and roomLog spare the log when a spool at its limit fills and clears many times a second.
	fullLog, roomLog zerolog.Logger

	woken, hurry nudge
	// flushes carries requests for the spool's end once all that came before is in it.
	flushes    chan chan<- int64
	quit, done chan struct{}
	progress   signal

	events, batches, timesFull atomic.Uint64

	queue []*run
	// record is a sealed batch behind room for its spool header. It is empty once the spool has it.
	record       []byte
	recordEvents int
	chargeBuf    []byte
}

func newSealer(c Config, b *buffers, p *publisher, log zerolog.Logger) *sealer {
	return &sealer{
		boot: c.Boot, charges: c.Charges, buffers: b, publisher: p, log: log, fullLog: sparing(log), roomLog: sparing(log),
		woken: newNudge(), hurry: newNudge(), flushes: make(chan chan<- int64),
		quit: make(chan struct{}), done: make(chan struct{}),
	}
}

func (s *sealer) wake() {
	if !s.awake.Load() && !s.awake.Swap(true) {
		s.woken.send()
	}
}

// run seals at once when woken from rest, and then rests for a few milliseconds while the next batch gathers.
func (s *sealer) run() {
	defer close(s.done)
	spool := s.publisher.spool
	var flushes []chan<- int64
	defer func() {
		for _, f := range flushes {
			f <- neverAcked
		}
	}()
	rest := time.NewTimer(time.Hour)
	rest.Stop()
	for woken := s.woken; ; {
		select {
		case <-s.quit:
			return
		case f := <-s.flushes:
			flushes = append(flushes, f)
		case <-woken:
		case <-s.hurry:
		case <-rest.C:
			if !s.blocked.Load() {
				woken = s.woken
				continue
			}
		}
		woken = nil
		started := time.Now()
		err := s.seal(false, func(record []byte) error { return spool.append(record, false) })
		s.blocked.Store(err != nil)
		if err != nil {
			s.setFull(err)
			s.progress.raise()
			rest.Reset(retryFull)
			continue
		}
		if s.full.Load() && s.full.Swap(false) {
			s.roomLog.Info().Msg("the spool has room again")
		}
		for _, f := range flushes {
			f <- spool.end.Load()
		}
		flushes = nil
		rest.Reset(sealEvery - time.Since(started))
	}
}

func (s *sealer) setFull(cause error) {
	if !s.full.Swap(true) {
		s.timesFull.Add(1)
	}
	s.fullLog.Error().Err(cause).Msg("usage cannot be stored, so requests are refused until there is room")
}

// seal passes every waiting event and charge to write, in batches. A batch that write refuses keeps its number and its
// content, and goes first the next time.
func (s *sealer) seal(last bool, write func(record []byte) error) error {
	for taken, more := false, true; ; {
		if len(s.record) > 0 {
			if err := write(s.record); err != nil {
				return err
			}
			s.record = s.record[:0]
			s.progress.raise()
		}
		// Nothing is taken while older runs wait, or each retry would strand nearly empty runs in the queue.
		if len(s.queue) == 0 {
			if taken && !more {
				return nil
			}
			s.awake.Store(false)
			s.queue, taken = s.buffers.take(s.queue, last), true
		}
		more = s.build()
	}
}

// build seals the front of the queue and the waiting charges, if there are any, and reports whether more charges may wait.
func (s *sealer) build() (more bool) {
	seq := s.batches.Load() + 1
	var charges []byte
	if s.charges != nil {
		charges = s.charges(seq, s.chargeBuf[:0])
		if cap(charges) > cap(s.chargeBuf) {
			s.chargeBuf = make([]byte, 0, cap(charges))
		}
		if len(charges) > MaxChargeBytes {
			// The log would refuse such a batch for ever, and every one behind it would wait.
			s.log.Error().Int("bytes", len(charges)).Msg("dropping charges that are past the limit of a batch")
			charges = nil
		}
	}
	n, size, count := 0, 0, 0
	for ; n < len(s.queue) && size < batchTarget && count+s.queue[n].count <= MaxEvents; n++ {
		size, count = size+len(s.queue[n].buf), count+s.queue[n].count
	}
	if n == 0 && len(charges) == 0 {
		return false
	}
	var header [recordHeaderBytes]byte
	s.record, s.recordEvents = appendBatch(append(s.record, header[:]...), s.boot, seq, charges, s.queue[:n]), count
	for _, r := range s.queue[:n] {
		s.buffers.release(r)
	}
	s.queue = slices.Delete(s.queue, 0, n)
	s.events.Add(uint64(count))
	s.batches.Store(seq)
	return len(charges) >= manyCharges
}

// close stops the goroutine and seals the rest. What the disk refuses goes straight to the sink, and is lost only if
// that fails too.
func (s *sealer) close(ctx context.Context) (lost uint64, err error) {
	close(s.quit)
	<-s.done
	s.queue = s.buffers.take(s.queue, true)
	_ = s.seal(true, func(record []byte) error {
		diskErr := s.publisher.spool.append(record, true)
		if diskErr == nil {
			return nil
		}
		if err == nil {
			sinkErr := s.publisher.sink.PublishBatch(s.boot, s.batches.Load(), record[recordHeaderBytes:])(ctx)
			if sinkErr == nil {
				return nil
			}
			err = fmt.Errorf("the spool failed (%w) and so did the log (%w)", diskErr, sinkErr)
		}
		lost += uint64(s.recordEvents)
		return nil
	})
	if err != nil {
		err = fmt.Errorf("%d events are lost: %w", lost, err)
	}
	return lost, err
}
