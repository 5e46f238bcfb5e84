package bus

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// OutsideStream names the stream that holds outside events and voids until the ledger has them.
	OutsideStream  = "WEIR_OUTSIDE"
	outsideSubject = "weir.outside"
	largestOutside = 4 << 30
)

func init() {
	streams = append(streams, jetstream.StreamConfig{
		Name:        OutsideStream,
		Description: "Weir's outside events and voids, until the ledger has them",
		Subjects:    []string{outsideSubject},
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
	})
}

// PublishOutside returns once a message of outside events, or a void, is durable. After an error it may be stored.
func (b *Bus) PublishOutside(ctx context.Context, message []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 4*stallTimeout)
	defer cancel()
	if _, err := b.js.Publish(ctx, outsideSubject, message); err != nil {
		return fmt.Errorf("publish to the outside stream: %w", err)
	}
	return nil
}

// A Backlog is the outside stream at one moment. Messages leave the stream once the ledger has them, so its first
// message is also its readers' checkpoint.
type Backlog struct {
	// Boot stands for the stream, whose sequence numbers start again if it is made again.
	Boot uint64
	// The messages from First up to, and not including, End are waiting.
	First, End uint64

	stream jetstream.Stream
}

// An OutsideMessage is one entry of the outside stream.
type OutsideMessage struct {
	Seq    uint64
	Stored time.Time
	Data   []byte
}

// Backlog returns what the outside stream holds.
func (b *Bus) Backlog(ctx context.Context) (Backlog, error) {
	s, err := b.js.Stream(ctx, OutsideStream)
	if err != nil {
		return Backlog{}, fmt.Errorf("read the outside stream's state: %w", err)
	}
	info, boot := s.CachedInfo(), fnv.New64a()
	_, _ = fmt.Fprint(boot, OutsideStream, info.Created.UnixNano())
	return Backlog{Boot: boot.Sum64(), First: max(info.State.FirstSeq, 1), End: info.State.LastSeq + 1, stream: s}, nil
}

// Read returns the first messages, with no gap, until there are most of them or they hold that many bytes. It returns
// fewer if another reader has dropped the rest.
func (b Backlog) Read(ctx context.Context, most, bytes int) ([]OutsideMessage, error) {
	var messages []OutsideMessage
	for seq := b.First; seq < b.End && len(messages) < most && bytes > 0; seq++ {
		m, err := b.stream.GetMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read the outside stream: %w", err)
		}
		messages, bytes = append(messages, OutsideMessage{seq, m.Time, m.Data}), bytes-len(m.Data)
	}
	return messages, nil
}

// Drop removes the messages up to and including seq.
func (b Backlog) Drop(ctx context.Context, seq uint64) error {
	if err := b.stream.Purge(ctx, jetstream.WithPurgeSequence(seq+1)); err != nil {
		return fmt.Errorf("trim the outside stream: %w", err)
	}
	return nil
}

// AwaitOutside waits until the ledger has every message that the outside stream now holds.
func (b *Bus) AwaitOutside(ctx context.Context) error {
	start, err := b.Backlog(ctx)
	for now := start; err == nil && now.Boot == start.Boot && now.First < start.End; now, err = b.Backlog(ctx) {
		if !Pause(ctx) {
			return ctx.Err()
		}
	}
	return err
}
