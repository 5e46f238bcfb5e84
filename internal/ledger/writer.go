package ledger

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// An insert takes the messages that arrive within gatherTime of its first, or until it is about this large. Each
	// insert makes a part that has to be synced and merged, so fewer are cheaper.
	gatherTime   = 600 * time.Millisecond
	gatherEvents = 250_000
	gatherBytes  = 16 << 20
	// inserters is two so that one can encode while ClickHouse works on the other's insert.
	inserters  = 2
	fetchLimit = 4096

	// insertTimeout ends an attempt on a stalled connection.
	insertTimeout = time.Minute
	// stopGrace is how long the messages in hand may take to be stored once Run is told to stop.
	stopGrace = 3 * time.Second
)

// A Writer moves events from the log to the ledger, keeps the rollups fresh and trims the log. Any number of them, in
// any number of processes, may share one log and one ledger.
type Writer struct {
	// Meters returns the policy's meters, whose rollups the Writer keeps. Set it before Run.
	Meters func() map[string]*policy.Meter

	ledger *Ledger
	bus    *bus.Bus
	// The periods of upkeep are fields so that tests can shorten them.
	trimEvery, rollUpEvery time.Duration

	events, setAside atomic.Uint64
}

// WriterStats counts what one Writer has done.
type WriterStats struct {
	// Events were stored. One that the log delivered twice counts twice here, and once in the ledger.
	Events uint64
	// SetAside messages could not be read, and are in the table unreadable_messages.
	SetAside uint64
}

// NewWriter returns a Writer for a migrated ledger and a bus whose Setup has run.
func NewWriter(l *Ledger, b *bus.Bus) *Writer {
	none := func() map[string]*policy.Meter { return nil }
	return &Writer{Meters: none, ledger: l, bus: b, trimEvery: 5 * time.Second, rollUpEvery: 15 * time.Second}
}

// Run works until ctx ends, then spends a few seconds at most on the messages in hand and returns nil. It waits out
// any absence of NATS or ClickHouse. To leave nothing in the log, call Drain before ending ctx.
func (w *Writer) Run(ctx context.Context) error {
	reader, err := w.bus.LogReader(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	storing, stopStoring := outlast(ctx, stopGrace)
	defer stopStoring()

	messages, loads := make(chan bus.Message), make(chan []bus.Message)
	var running sync.WaitGroup
	running.Go(func() { w.fetch(ctx, reader, messages) })
	running.Go(func() { gather(messages, loads) })
	for range inserters {
		running.Go(func() {
			rows := newEventRows()
			for load := range loads {
				w.store(storing, load, rows)
			}
		})
	}
	running.Go(func() { w.repeat(ctx, w.trimEvery, w.bus.Trim) })
	running.Go(func() { w.repeat(ctx, w.rollUpEvery, w.ledger.settledRollUps(w.Meters)) })
	running.Wait()
	return nil
}

// Drain waits until the ledger has every message that the log now holds, or ctx ends. A Writer must be running.
func (w *Writer) Drain(ctx context.Context) error {
	if err := w.ledger.retry(ctx, "wait for the writers", func() error { return w.bus.AwaitLog(ctx) }); err != nil {
		return fmt.Errorf("the log still holds messages that the ledger lacks, and keeps them: %w", cmp.Or(ctx.Err(), err))
	}
	return nil
}

// Stats may be called at any time.
func (w *Writer) Stats() WriterStats {
	return WriterStats{Events: w.events.Load(), SetAside: w.setAside.Load()}
}

func (w *Writer) fetch(ctx context.Context, reader *bus.LogReader, out chan<- bus.Message) {
	defer close(out)
	for failing := false; ctx.Err() == nil; {
		messages, err := reader.Fetch(ctx, fetchLimit)
		if err != nil && !failing && ctx.Err() == nil {
			w.ledger.log.Warn().Err(err).Msg("cannot read the log; trying again")
		}
		failing = err != nil
		for _, m := range messages {
			out <- m
		}
	}
}

// gather groups messages into loads of one insert each. A load that is due goes on growing while no inserter is free.
func gather(in <-chan bus.Message, out chan<- []bus.Message) {
	defer close(out)
	for first := range in {
		var load []bus.Message
		var count, size int
		add := func(m bus.Message) {
			header, _ := events.ReadHeader(m.Data) // store reports a bad one
			load, count, size = append(load, m), count+header.Count, size+len(m.Data)
		}
		add(first)
		more, due := in, time.After(gatherTime)
		var send chan<- []bus.Message
		for sent := false; !sent; {
			if count >= gatherEvents || size >= gatherBytes {
				more, send = nil, out
			}
			select {
			case m, open := <-more:
				if open {
					add(m)
				} else {
					more, send = nil, out
				}
			case <-due:
				send = out
			case send <- load:
				sent = true
			}
		}
	}
}

// store acknowledges a load once all of it is on disk. If ctx ends first, it hands the load back to the log.
func (w *Writer) store(ctx context.Context, load []bus.Message, rows *eventRows) {
	rows.reset()
	var bad []unreadable
	for _, m := range load {
		if err := rows.add(m.Data, m.Stored()); err != nil {
			bad = append(bad, unreadable{seq: m.Seq, data: m.Data, cause: err})
		}
	}
	err := w.ledger.retry(ctx, "write to the ledger", func() error {
		ctx, cancel := context.WithTimeout(ctx, insertTimeout)
		defer cancel()
		if len(bad) > 0 {
			if err := w.ledger.setAside(ctx, bad); err != nil {
				return err
			}
		}
		return w.ledger.insertEvents(ctx, rows)
	})

	reply := bus.Message.Nak
	if err == nil {
		reply = bus.Message.Ack
		w.events.Add(uint64(rows.count()))
		w.setAside.Add(uint64(len(bad)))
		for _, m := range bad {
			w.ledger.log.Error().Err(m.cause).Uint64("log_seq", m.seq).
				Msg("a message of the log cannot be read: it is in the table unreadable_messages, and its events are not counted")
		}
	}
	for _, m := range load {
		_ = reply(m) // Without a reply the log delivers the message again.
	}
}

// repeat runs a job of upkeep until ctx ends. A failure only puts the job off until its next turn.
func (w *Writer) repeat(ctx context.Context, period time.Duration, job func(context.Context) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		if err := job(ctx); err != nil && ctx.Err() == nil {
			w.ledger.log.Warn().Err(err).Msg("the ledger's upkeep failed, and will be tried again")
		}
	}
}

// outlast returns a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { forget(); cancel() }
}
