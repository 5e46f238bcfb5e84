package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const writersConsumer = "ledger"

const (
	// AckWait is how long a writer may hold a message before another is given it.
	AckWait = 10 * time.Second
	// maxUnacked is how many messages all writers together may hold.
	maxUnacked = 1 << 16
	// fetchWait is how long a Fetch waits for its first message, and fetchLinger how long for the rest.
	fetchWait   = time.Second
	fetchLinger = 20 * time.Millisecond
	fetchBytes  = 8 << 20
)

func (b *Bus) setupWriters(ctx context.Context) error {
	if _, err := b.js.Consumer(ctx, LogStream, writersConsumer); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	_, err := b.js.CreateConsumer(ctx, LogStream, jetstream.ConsumerConfig{
		Durable:       writersConsumer,
		Description:   "Weir's ledger writers",
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       AckWait,
		MaxAckPending: maxUnacked,
	})
	return err
}

// A LogReader is one ledger writer's share of the log. All readers together get each message at least once, in no
// fixed order, until one acknowledges it. It is safe for concurrent use.
type LogReader struct {
	bus      *Bus
	consumer jetstream.Consumer
}

// A Message is one entry of the log.
type Message struct {
	// Seq is its place in the log.
	Seq  uint64
	Data []byte

	msg jetstream.Msg
}

// Stored returns when the log stored the message, by the same clock as an OutsideMessage's.
func (m Message) Stored() time.Time {
	meta, _ := m.msg.Metadata() // Fetch has read it once.
	return meta.Timestamp
}

// Ack says that the ledger has the message for good. It does not wait: a lost Ack leads to a repeat.
func (m Message) Ack() error { return m.msg.Ack() }

// Nak hands the message back, to be delivered again at once.
func (m Message) Nak() error { return m.msg.Nak() }

// InProgress keeps the message for another AckWait.
func (m Message) InProgress() error { return m.msg.InProgress() }

// LogReader joins the ledger's writers. Setup must have run.
func (b *Bus) LogReader(ctx context.Context) (*LogReader, error) {
	r := &LogReader{bus: b}
	err := retry(ctx, func(ctx context.Context) (err error) {
		r.consumer, err = b.js.Consumer(ctx, LogStream, writersConsumer)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("join the log's writers: %w", err)
	}
	return r, nil
}

// Fetch returns up to limit messages and about 8 MiB, within 20 ms of the first. After a second with none it returns
// none, and no error. An error comes with no messages, and after a short pause, so a loop may call again at once.
func (r *LogReader) Fetch(ctx context.Context, limit int) ([]Message, error) {
	wait, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	messages, err := r.pull(nil, 1, jetstream.FetchContext(wait))
	if len(messages) > 0 {
		if limit > 1 {
			// What arrived is good whatever ended the pull, and a lasting error shows in the next Fetch.
			messages, _ = r.pull(messages, limit-1, jetstream.FetchMaxWait(fetchLinger), jetstream.FetchMaxBytes(fetchBytes))
		}
		return messages, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	Pause(ctx)
	return nil, fmt.Errorf("fetch from the log: %w", err)
}

func (r *LogReader) pull(dst []Message, limit int, options ...jetstream.FetchOpt) ([]Message, error) {
	batch, err := r.consumer.Fetch(limit, options...)
	if err != nil {
		return dst, err
	}
	for msg := range batch.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return dst, err
		}
		dst = append(dst, Message{Seq: meta.Sequence.Stream, Data: msg.Data(), msg: msg})
	}
	return dst, batch.Error()
}

// Lag counts the messages that no writer has acknowledged, delivered or not.
func (r *LogReader) Lag(ctx context.Context) (uint64, error) {
	last, err := r.bus.LastSeq(ctx)
	if err != nil {
		return 0, err
	}
	return r.bus.unwritten(ctx, last)
}

// AwaitLog waits until the ledger has every message that the log now holds.
func (b *Bus) AwaitLog(ctx context.Context) error {
	last, err := b.LastSeq(ctx)
	if err != nil {
		return err
	}
	for {
		if n, err := b.unwritten(ctx, last); err != nil || n == 0 {
			return err
		}
		if !Pause(ctx) {
			return ctx.Err()
		}
	}
}

func (b *Bus) unwritten(ctx context.Context, last uint64) (uint64, error) {
	// Consumer.Info would write to the consumer that Fetch is reading.
	c, err := b.js.Consumer(ctx, LogStream, writersConsumer)
	if err != nil {
		return 0, fmt.Errorf("read the writers' progress: %w", err)
	}
	return unwritten(c.CachedInfo(), last), nil
}

// unwritten is 0 only once the writers have acknowledged every message up to last. It may count later ones too.
// The server's NumPending will not do: it learns of a message only after the publisher has its acknowledgement.
func unwritten(writers *jetstream.ConsumerInfo, last uint64) uint64 {
	if writers.AckFloor.Stream >= last {
		return 0
	}
	return last - min(last, writers.Delivered.Stream) + uint64(writers.NumAckPending)
}

// unacknowledged counts the messages that a consumer, which may have a filter, has yet to acknowledge. It is 0 only if
// there are none. Otherwise it may lack those of the last moment.
func unacknowledged(ctx context.Context, s jetstream.Stream, c *jetstream.ConsumerInfo) (uint64, error) {
	if n := c.NumPending + uint64(c.NumAckPending); n > 0 {
		return n, nil
	}
	_, err := s.GetMsg(ctx, c.Delivered.Stream+1, jetstream.WithGetMsgSubject(cmp.Or(c.Config.FilterSubject, ">")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	return 1, err
}
