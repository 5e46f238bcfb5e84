package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrLogReplaced reports a log that ends before a place that a reader had reached: it was deleted and made again.
var ErrLogReplaced = errors.New("the log was replaced by a shorter one")

const (
	// followPoll bounds how long a message stays unread when its live copy was lost and no other follows it.
	followPoll = 250 * time.Millisecond
	// followPatience is how long Follow waits for a server's answer before asking again, perhaps another server.
	followPatience = time.Second
	pageMessages   = 512
	pageBytes      = 4 << 20
)

// Follow calls fn, on the calling goroutine, once for each message after afterSeq that the log still holds, in order,
// and then for each new one as soon as it is durable. fn may keep data. Follow rides out outages and elections. It
// returns ctx's error, ErrLogReplaced, or an error for a closed Bus.
//
// It listens to the live copies that the server sends of stored messages, and fills any gap by reading from whichever
// replica answers. Unlike a consumer, that leaves nothing on a server to be lost with it.
func (b *Bus) Follow(ctx context.Context, afterSeq uint64, fn func(seq uint64, data []byte)) error {
	live, err := b.nc.SubscribeSync(liveSubjects)
	if err != nil {
		return fmt.Errorf("follow the log: %w", err)
	}
	defer func() { _ = live.Unsubscribe() }()
	if err := live.SetPendingLimits(4096, 4*pageBytes); err != nil {
		return fmt.Errorf("follow the log: %w", err)
	}

	f := follower{bus: b, seq: afterSeq, fn: fn, sure: time.Now()}
	for behind := true; ctx.Err() == nil; {
		if b.nc.IsClosed() {
			return fmt.Errorf("follow the log: %w", nats.ErrConnectionClosed)
		}
		if err := f.checkLength(ctx); err != nil {
			return err
		}
		if !behind {
			behind = !f.readLive(ctx, live)
		} else if more, err := f.readPage(ctx); err == nil {
			behind = more
		} else {
			Pause(ctx)
		}
	}
	return ctx.Err()
}

type follower struct {
	bus *Bus
	fn  func(uint64, []byte)
	seq uint64
	// sure is when the log was last asked whether it reaches seq, or showed that it does.
	sure time.Time
}

func (f *follower) deliver(seq uint64, data []byte) {
	f.fn(seq, data)
	f.seq, f.sure = seq, time.Now()
}

// readLive takes one live copy, and reports whether it can be sure that nothing was missed.
func (f *follower) readLive(ctx context.Context, live *nats.Subscription) bool {
	msg, seq, err := nextMessage(ctx, live, followPoll)
	if err != nil || seq > f.seq+1 {
		return false
	}
	if seq == f.seq+1 {
		f.deliver(seq, msg.Data)
	}
	return true
}

// readPage reads stored messages with a batched direct get, for which the client has no call.
func (f *follower) readPage(ctx context.Context) (more bool, err error) {
	replies, err := f.bus.nc.SubscribeSync(f.bus.nc.NewInbox())
	if err != nil {
		return false, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d}`, f.seq+1, pageMessages, pageBytes)
	if err := f.bus.nc.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+LogStream, replies.Subject, request); err != nil {
		return false, err
	}
	// Each reply names the one before it, which shows a reply lost between servers.
	for previous := uint64(0); ; {
		msg, seq, err := nextMessage(ctx, replies, followPatience)
		if err != nil {
			return false, err
		}
		switch status := msg.Header.Get("Status"); {
		case status == "404":
			return false, nil
		case status == "204":
			return previous != f.seq || msg.Header.Get("Nats-Num-Pending") != "0", nil
		case seq <= f.seq || headerNumber(msg, jetstream.LastSequenceHeader) != previous:
			return false, fmt.Errorf("unexpected reply with status %q", status)
		}
		f.deliver(seq, msg.Data)
		previous = seq
	}
}

// checkLength tells a quiet log from a replaced one, whose messages would all seem to be repeats.
func (f *follower) checkLength(ctx context.Context) error {
	if time.Since(f.sure) < 2*followPatience {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, followPoll)
	defer cancel()
	if last, err := f.bus.LastSeq(ctx); err == nil && last < f.seq {
		return fmt.Errorf("%w: it ends at %d, and the reader is at %d", ErrLogReplaced, last, f.seq)
	}
	f.sure = time.Now()
	return nil
}

func nextMessage(ctx context.Context, sub *nats.Subscription, wait time.Duration) (*nats.Msg, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	msg, err := sub.NextMsgWithContext(ctx)
	if err != nil {
		return nil, 0, err
	}
	return msg, headerNumber(msg, jetstream.SequenceHeader), nil
}

// headerNumber gives 0 for a missing header.
func headerNumber(msg *nats.Msg, name string) uint64 {
	n, _ := strconv.ParseUint(msg.Header.Get(name), 10, 64)
	return n
}
