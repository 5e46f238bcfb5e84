package ledger

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	// A round takes at most about this much. One that is full of repeats reads the whole index, so fewer are cheaper.
	roundMessages = 2000
	roundBytes    = 24 << 20
	// roundEvery is the least time from one round's start to the next's, unless a backlog remains.
	roundEvery = 200 * time.Millisecond
	// roundTimeout ends a round on a stalled connection. It allows for a void of very many events.
	roundTimeout = 15 * time.Minute
	// takeOverAfter is how long a standby lets messages wait.
	takeOverAfter = 5 * time.Second
)

// An Intake moves outside events and voids from their stream to the ledger, in order, and reports their charges.
//
// What a message does depends only on the messages before it, and doing it again changes nothing. So any number of
// Intakes may work on the same messages at any time. To spare the effort, one that finds its work done stands by.
type Intake struct {
	ledger *Ledger
	bus    *bus.Bus
	mirror *accounts.Mirror
	book   *charges.Book
	// sieve is nil until a round is large enough to need one.
	sieve *sieve
	rows  *outsideRows

	kept, repeats, setAside atomic.Uint64
}

// IntakeStats counts what one Intake has done.
type IntakeStats struct {
	// Repeats had the source and id of an earlier event.
	Kept, Repeats uint64
	// SetAside messages could not be read, and are in the table unreadable_messages.
	SetAside uint64
}

// NewIntake returns an Intake for a migrated ledger and a bus whose Setup has run. A Writer must run too.
func NewIntake(l *Ledger, b *bus.Bus, m *accounts.Mirror) *Intake {
	return &Intake{ledger: l, bus: b, mirror: m, book: charges.NewBook(m), rows: newOutsideRows()}
}

// Stats may be called at any time.
func (in *Intake) Stats() IntakeStats {
	return IntakeStats{Kept: in.kept.Load(), Repeats: in.repeats.Load(), SetAside: in.setAside.Load()}
}

// Run works until ctx ends, and waits out any absence of NATS or ClickHouse.
func (in *Intake) Run(ctx context.Context) {
	var (
		standby bool
		// The stream has begun with the message first since then.
		first uint64
		since time.Time
	)
	for ctx.Err() == nil {
		next := time.After(roundEvery)
		more := false
		_ = in.ledger.retry(ctx, "take in outside events", func() error {
			backlog, err := in.bus.Backlog(ctx)
			if err != nil {
				return err
			}
			idle := backlog.First == backlog.End
			if idle || backlog.First != first {
				first, since = backlog.First, time.Now()
			}
			if idle || standby && time.Since(since) < takeOverAfter {
				return nil
			}
			more, standby, err = in.round(ctx, backlog)
			return err
		})
		if !more {
			select {
			case <-next:
			case <-ctx.Done():
			}
		}
	}
}

// round does the first messages of a backlog. It reports whether more remain, and whether another Intake was quicker.
func (in *Intake) round(ctx context.Context, backlog bus.Backlog) (more, beaten bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	messages, err := backlog.Read(ctx, roundMessages, roundBytes)
	if err != nil || len(messages) == 0 {
		return false, false, err
	}
	last, err := in.apply(ctx, backlog.Boot, messages)
	if err != nil {
		return false, false, err
	}
	now, err := in.bus.Backlog(ctx)
	if err != nil {
		return false, false, err
	}
	if now.Boot != backlog.Boot {
		return false, false, nil
	}
	// Even a beaten Intake drops what it has done, or a quicker one with smaller rounds would do it again.
	beaten = now.First != backlog.First
	return last+1 < backlog.End && !beaten, beaten, backlog.Drop(ctx, last)
}

// apply does one void, or else the messages up to the next. It returns the number of the last one done.
func (in *Intake) apply(ctx context.Context, boot uint64, messages []bus.OutsideMessage) (last uint64, err error) {
	// A limit or an account that was stored before an event was accepted must apply to it.
	if err := in.mirror.Sync(ctx); err != nil {
		return 0, err
	}
	first := messages[0].Seq
	if !in.sieve.serves(boot, first) {
		in.sieve = nil
	}
	var entries []entry
	for _, m := range messages {
		e := readEntry(m)
		if e.void != nil && len(entries) == 0 {
			in.sieve.sift(nil, m.Seq)
			return m.Seq, in.applyVoid(ctx, boot, e)
		} else if e.void != nil {
			break
		}
		entries = append(entries, e)
	}
	if in.sieve == nil && countEvents(entries) >= sieveFrom {
		if in.sieve, err = in.ledger.loadSieve(ctx, boot, first); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	return entries[len(entries)-1].Seq, in.applyEvents(ctx, boot, entries)
}

func (in *Intake) applyEvents(ctx context.Context, boot uint64, entries []entry) error {
	kept, err := in.ledger.keep(ctx, boot, entries, in.sieve)
	if err != nil {
		return err
	}
	if err := in.ledger.insertOutside(ctx, kept, in.rows); err != nil {
		return err
	}
	var (
		waits   []func(context.Context) error
		scratch []meter.Charge
		sent    int
		rest    = kept
	)
	for _, e := range entries {
		if e.fault != nil {
			if err := in.setEntryAside(ctx, e); err != nil {
				return err
			}
		}
		var t tally
		for ; len(rest) > 0 && rest[0].batch == e.Seq; rest = rest[1:] {
			r := &rest[0]
			scratch = in.book.AppendOutside(scratch[:0], &charges.Outside{Account: r.Account, Type: r.Type, Time: r.Time, Fields: r.Fields, Received: r.received})
			t.add(scratch)
		}
		waits, sent = append(waits, t.publish(in.bus, boot, e.Seq)...), sent+len(e.events)
	}
	if err := awaitAll(ctx, waits); err != nil {
		return err
	}
	in.kept.Add(uint64(len(kept)))
	in.repeats.Add(uint64(sent - len(kept)))
	return nil
}

func (in *Intake) setEntryAside(ctx context.Context, e entry) error {
	if err := in.ledger.setAside(ctx, []unreadable{{seq: e.Seq, data: e.Data, cause: e.fault}}); err != nil {
		return err
	}
	in.setAside.Add(1)
	in.ledger.log.Error().Err(e.fault).Uint64("seq", e.Seq).
		Msg("a message of outside events cannot be read: it is in the table unreadable_messages, and its events are not counted")
	return nil
}
