package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A StreamCopy starts the copy of a stream or a bucket.
type StreamCopy struct {
	Config    jetstream.StreamConfig `json:"config"`
	First     uint64                 `json:"first"`
	Consumers []ConsumerCopy         `json:"consumers,omitempty"`
}

// A ConsumerCopy is a durable consumer, which had acknowledged every message up to Done.
type ConsumerCopy struct {
	Config jetstream.ConsumerConfig `json:"config"`
	Done   uint64                   `json:"done"`
}

// A MessageCopy is one message of the stream that was last started.
type MessageCopy struct {
	Seq     uint64      `json:"seq"`
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Data    []byte      `json:"data"`
}

// A Copier takes streams and their messages, in order.
type Copier interface {
	Stream(context.Context, StreamCopy) error
	Message(context.Context, MessageCopy) error
}

// ownStreams lists Weir's streams, and those behind its buckets.
func (b *Bus) ownStreams(ctx context.Context) (names []string, err error) {
	list := b.js.StreamNames(ctx)
	for name := range list.Name() {
		if strings.HasPrefix(name, "WEIR_") || strings.HasPrefix(name, "KV_weir-") {
			names = append(names, name)
		}
	}
	if err := list.Err(); err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

// CopyCounters copies the journal, and then the log that its snapshot leads into. Copy the ledger afterwards, so that
// it has whatever the log had dropped.
func (b *Bus) CopyCounters(ctx context.Context, to Copier) error {
	return b.copyStreams(ctx, to, JournalStream, LogStream)
}

// CopyRest copies every other stream and bucket, but for the outside stream, whose messages mean something else in
// another stream. Copy the ledger first, so that these know each of its accounts and statements.
func (b *Bus) CopyRest(ctx context.Context, to Copier) error {
	names, err := b.ownStreams(ctx)
	if err != nil {
		return err
	}
	// Buckets sort first, so a cursor in one is never ahead of the webhooks that it stands for.
	return b.copyStreams(ctx, to, slices.DeleteFunc(names, func(name string) bool {
		return name == JournalStream || name == LogStream || name == OutsideStream
	})...)
}

func (b *Bus) copyStreams(ctx context.Context, to Copier, names ...string) error {
	for _, name := range names {
		if err := b.copyStream(ctx, to, name); err != nil {
			return fmt.Errorf("copy %s: %w", name, err)
		}
	}
	return nil
}

func (b *Bus) copyStream(ctx context.Context, to Copier, name string) error {
	s, err := b.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	state := s.CachedInfo().State
	head := StreamCopy{Config: s.CachedInfo().Config, First: max(state.FirstSeq, 1)}
	consumers := s.ListConsumers(ctx)
	for c := range consumers.Info() {
		if c.Config.Durable != "" {
			head.Consumers = append(head.Consumers, ConsumerCopy{c.Config, c.AckFloor.Stream})
		}
	}
	if err := consumers.Err(); err != nil {
		return err
	}
	if err := to.Stream(ctx, head); err != nil {
		return err
	}
	// A message that has gone was replaced by a later one, as a key's value or the journal's snapshot is. So after a
	// gap the copy goes on to the stream's new end.
	for next, gap := head.First, false; next <= state.LastSeq; {
		m, err := nextStored(ctx, s, next)
		if err != nil || m == nil {
			return err
		}
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		if err := to.Message(ctx, MessageCopy{m.Sequence, m.Subject, m.Header, m.Data}); err != nil {
			return err
		}
		if gap, next = gap || m.Sequence > next, m.Sequence+1; gap && next > state.LastSeq {
			info, err := s.Info(ctx)
			if err != nil {
				return err
			}
			state, gap = info.State, false
		}
	}
	return nil
}

// nextStored returns the first message from seq on, or nil if the stream has emptied. A replica that is behind may
// deny a message, so only the leader is believed.
func nextStored(ctx context.Context, s jetstream.Stream, seq uint64) (m *jetstream.RawStreamMsg, err error) {
	for range 100 {
		if m, err = s.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(">")); !errors.Is(err, jetstream.ErrMsgNotFound) {
			return m, err
		}
		if info, err := s.Info(ctx); err != nil || info.State.Msgs == 0 {
			return nil, err
		}
		Pause(ctx)
	}
	return nil, err
}
