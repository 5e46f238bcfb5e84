package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// restoreMark is a stream that exists only while the server holds part of a restore.
const restoreMark = "WEIR_RESTORING"

// CheckWhole fails while a restore is running or after one was cut short.
func (b *Bus) CheckWhole(ctx context.Context) error {
	err := retry(ctx, func(ctx context.Context) error {
		_, err := b.js.Stream(ctx, restoreMark)
		return err
	})
	if err == nil {
		return errors.New("a restore has not finished here: let it, or run `weir restore` again")
	} else if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// CheckRestorable fails unless a copy can be loaded here with nothing lost.
func (b *Bus) CheckRestorable(ctx context.Context) error {
	if names, err := b.ownStreams(ctx); err != nil || len(names) == 0 || slices.Contains(names, restoreMark) {
		return err
	}
	return errors.New("NATS already holds Weir's data: restore into a new data folder, or a NATS that Weir has not used")
}

// A Restore is the Copier that fills a server.
type Restore struct {
	bus    *Bus
	stream jetstream.Stream
	next   uint64
	// behind are the stream's consumers that have yet to be moved past what they had done.
	behind []ConsumerCopy
	acks   []jetstream.PubAckFuture
	bytes  int
}

// BeginRestore deletes what an unfinished restore left, and sets the server up.
func (b *Bus) BeginRestore(ctx context.Context) (*Restore, error) {
	if err := b.CheckRestorable(ctx); err != nil {
		return nil, err
	}
	if err := b.setupStream(ctx, jetstream.StreamConfig{Name: restoreMark, Description: "Weir is being restored"}); err != nil {
		return nil, err
	}
	names, err := b.ownStreams(ctx)
	for _, name := range names {
		if err == nil && name != restoreMark {
			err = b.js.DeleteStream(ctx, name)
		}
	}
	if err != nil {
		return nil, err
	}
	return &Restore{bus: b}, b.Setup(ctx)
}

// Stream implements Copier.
func (r *Restore) Stream(ctx context.Context, c StreamCopy) (err error) {
	if err := r.catchUp(ctx, ^uint64(0)); err != nil {
		return err
	}
	if err := r.bus.setupStream(ctx, c.Config); err != nil {
		return err
	}
	if r.stream, err = r.bus.js.Stream(ctx, c.Config.Name); err != nil {
		return err
	}
	r.next, r.behind = 1, c.Consumers
	return r.skipTo(ctx, c.First)
}

// skipTo keeps the places of the log, which the journal names. The log has gaps only where it was trimmed.
func (r *Restore) skipTo(ctx context.Context, seq uint64) error {
	if seq <= r.next || r.stream.CachedInfo().Config.Name != LogStream {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if err := r.stream.Purge(ctx, jetstream.WithPurgeSequence(seq)); err != nil {
		return err
	}
	r.next = seq
	last, err := r.bus.LastSeq(ctx)
	if err == nil && last != seq-1 {
		return fmt.Errorf("the log must go on from place %d, and the server goes on from %d", seq, last+1)
	}
	return err
}

// Message implements Copier.
func (r *Restore) Message(ctx context.Context, m MessageCopy) error {
	if r.stream == nil {
		return errors.New("a message comes before its stream")
	}
	if slices.ContainsFunc(r.behind, func(c ConsumerCopy) bool { return c.Done < m.Seq }) || len(r.acks) >= pageMessages/4 || r.bytes >= pageBytes {
		if err := r.catchUp(ctx, m.Seq); err != nil {
			return err
		}
	}
	if err := r.skipTo(ctx, m.Seq); err != nil {
		return err
	}
	ack, err := r.bus.js.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data}, jetstream.WithRetryAttempts(0))
	r.acks, r.bytes, r.next = append(r.acks, ack), r.bytes+len(m.Data), m.Seq+1
	return err
}

func (r *Restore) flush(ctx context.Context) error {
	for _, ack := range r.acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("store a message in %s: %w", r.stream.CachedInfo().Config.Name, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	r.acks, r.bytes = r.acks[:0], 0
	return nil
}

// catchUp makes each consumer that had not done seq acknowledge all that is stored so far, so that no webhook that was
// delivered goes out again.
func (r *Restore) catchUp(ctx context.Context, seq uint64) error {
	err := r.flush(ctx)
	r.behind = slices.DeleteFunc(r.behind, func(c ConsumerCopy) bool {
		if err == nil && c.Done < seq {
			err = r.acknowledge(ctx, c.Config)
		}
		return c.Done < seq
	})
	return err
}

func (r *Restore) acknowledge(ctx context.Context, config jetstream.ConsumerConfig) error {
	config.Replicas, config.Metadata = 0, nil
	c, err := r.stream.CreateOrUpdateConsumer(ctx, config)
	for err == nil {
		var info *jetstream.ConsumerInfo
		if info, err = c.Info(ctx); err != nil {
			break
		}
		if n, err := unacknowledged(ctx, r.stream, info); err != nil || n == 0 {
			return err
		}
		var batch jetstream.MessageBatch
		if batch, err = c.FetchNoWait(pageMessages / 4); err == nil {
			for m := range batch.Messages() {
				err = errors.Join(err, m.Ack())
			}
		}
	}
	return err
}

// Flush returns once every message is durable.
func (r *Restore) Flush(ctx context.Context) error {
	if err := r.catchUp(ctx, ^uint64(0)); err != nil {
		return err
	}
	if _, err := r.bus.reconciled(ctx); err != nil {
		return fmt.Errorf("read the reconciler's checkpoint: %w", err)
	}
	return r.bus.SetReconciled(ctx, 0) // The copied checkpoint can be later than the copied journal.
}

// End makes the server one that holds data, which Weir may use and no later restore may replace.
func (r *Restore) End(ctx context.Context) error { return r.bus.js.DeleteStream(ctx, restoreMark) }
