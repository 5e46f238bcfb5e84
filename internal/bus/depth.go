package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Depth says how full a stream is, and how far the ledger is behind it.
type Depth struct {
	// The stream refuses messages once Bytes would pass MaxBytes.
	Bytes, MaxBytes uint64
	// Waiting counts the messages that the ledger lacks, and Age is that of the oldest by the server's clock.
	Waiting uint64
	Age     time.Duration
}

func depthOf(info *jetstream.StreamInfo) Depth {
	return Depth{Bytes: info.State.Bytes, MaxBytes: uint64(max(info.Config.MaxBytes, 0))}
}

// LogDepth measures the log.
func (b *Bus) LogDepth(ctx context.Context) (Depth, error) {
	s, err := b.js.Stream(ctx, LogStream)
	if err != nil {
		return Depth{}, fmt.Errorf("measure the log: %w", err)
	}
	c, err := s.Consumer(ctx, writersConsumer)
	if err != nil {
		return Depth{}, fmt.Errorf("measure the log: %w", err)
	}
	d, writers := depthOf(s.CachedInfo()), c.CachedInfo()
	if d.Waiting = unwritten(writers, s.CachedInfo().State.LastSeq); d.Waiting == 0 {
		return d, nil
	}
	oldest, err := s.GetMsg(ctx, max(writers.AckFloor.Stream+1, s.CachedInfo().State.FirstSeq))
	if errors.Is(err, jetstream.ErrMsgNotFound) { // It has just been written and trimmed.
		return d, nil
	} else if err != nil {
		return Depth{}, fmt.Errorf("measure the log: %w", err)
	}
	d.Age = max(writers.TimeStamp.Sub(oldest.Time), 0)
	return d, nil
}

// OutsideDepth measures the outside stream.
func (b *Bus) OutsideDepth(ctx context.Context) (Depth, error) {
	s, err := b.js.Stream(ctx, OutsideStream)
	if err != nil {
		return Depth{}, fmt.Errorf("measure the outside stream: %w", err)
	}
	info := s.CachedInfo()
	d := depthOf(info)
	if d.Waiting = info.State.Msgs; d.Waiting > 0 {
		d.Age = max(info.TimeStamp.Sub(info.State.FirstTime), 0)
	}
	return d, nil
}
