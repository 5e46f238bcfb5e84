package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// JournalStream names the stream that holds the reconciler's state.
	JournalStream  = "WEIR_JOURNAL"
	journalSubject = "weir.journal"
)

// ErrFenced reports that another reconciler has written to the journal.
var ErrFenced = errors.New("another reconciler has taken over")

func init() {
	streams = append(streams, jetstream.StreamConfig{
		Name:        JournalStream,
		Description: "The reconciler's latest snapshot, and the leases granted since",
		Subjects:    []string{journalSubject},
		Discard:     jetstream.DiscardNew,
	})
}

// A Journal appends to the reconciler's stream. Each append names the entry that it follows, so of two reconcilers only
// the one that wrote last can write again: the journal is also the lock. It is not safe for concurrent use.
type Journal struct {
	bus    *Bus
	stream jetstream.Stream
	seq    uint64
}

// OpenJournal returns the journal as it now stands, and its last entry, if it has one.
func (b *Bus) OpenJournal(ctx context.Context) (j *Journal, last []byte, err error) {
	j = &Journal{bus: b}
	if err := retry(ctx, func(ctx context.Context) (err error) {
		if j.stream, err = b.js.Stream(ctx, JournalStream); err == nil {
			j.seq, last, err = j.last(ctx)
		}
		return err
	}); err != nil {
		return nil, nil, fmt.Errorf("open the journal: %w", err)
	}
	return j, last, nil
}

func (j *Journal) last(ctx context.Context) (seq uint64, entry []byte, err error) {
	m, err := j.stream.GetLastMsgForSubject(ctx, journalSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		info, err := j.stream.Info(ctx)
		if err != nil {
			return 0, nil, err
		}
		return info.State.LastSeq, nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	return m.Sequence, m.Data, nil
}

// Seq returns the place of the last entry that this Journal wrote or saw.
func (j *Journal) Seq() uint64 { return j.seq }

// Append returns once the entry is durable, waiting out outages and elections, or with ErrFenced.
func (j *Journal) Append(ctx context.Context, entry []byte) error {
	failed, mayBeStored := false, false
	err := retry(ctx, func(ctx context.Context) error {
		if failed {
			// An attempt may have been stored with its answer lost. If all were refused, an equal entry is a rival's.
			switch seq, last, err := j.last(ctx); {
			case err != nil:
				return err
			case mayBeStored && seq == j.seq+1 && bytes.Equal(last, entry):
				return nil
			case seq != j.seq:
				return ErrFenced
			}
		}
		_, err := j.bus.js.Publish(ctx, journalSubject, entry, jetstream.WithExpectLastSequence(j.seq), jetstream.WithRetryAttempts(0))
		if failed = err != nil; failed {
			code := errorCode(err)
			refused := code == jetstream.JSErrCodeStreamWrongLastSequence || code == jetstream.JSErrCodeStreamWrongLastSequenceConstant
			mayBeStored = mayBeStored || !refused
			return errors.Join(err, nats.ErrTimeout) // whatever the cause, look at the journal and try again
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("append to the journal: %w", err)
	}
	j.seq++
	return nil
}

// Read calls fn with each entry, through the last one that this Journal wrote.
func (j *Journal) Read(ctx context.Context, fn func(entry []byte) error) error {
	var seq uint64
	for seq < j.seq {
		var failed error
		// Any progress starts the time-out afresh, on a new consumer.
		err := retry(ctx, func(ctx context.Context) error {
			from := seq
			err := j.readFrom(ctx, from+1, func(at uint64, entry []byte) bool {
				seq, failed = at, fn(entry)
				return failed == nil && seq < j.seq
			})
			if seq > from {
				return nil
			}
			return err
		})
		if err := errors.Join(err, failed); err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
	}
	return nil
}

func (j *Journal) readFrom(ctx context.Context, seq uint64, fn func(seq uint64, entry []byte) bool) error {
	consumer, err := j.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seq, InactiveThreshold: stallTimeout,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(pageBytes))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		m, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := m.Metadata()
		if err != nil || !fn(meta.Sequence.Stream, m.Data()) {
			return err
		}
	}
}

// DropBefore deletes the entries before seq, which must be above 0.
func (j *Journal) DropBefore(ctx context.Context, seq uint64) error {
	if err := j.stream.Purge(ctx, jetstream.WithPurgeSequence(seq)); err != nil {
		return fmt.Errorf("trim the journal: %w", err)
	}
	return nil
}
