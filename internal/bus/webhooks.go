package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	webhookStream   = "WEIR_WEBHOOKS"
	webhookConsumer = "senders"
	queuedPrefix    = "weir.webhook.queued."
	lockoutPrefix   = queuedPrefix + "lockout."
	failedPrefix    = "weir.webhook.failed."

	largestWebhooks = 1 << 30

	// WebhookMemory is how long a webhook is kept, and so how long its id is not queued again. It outlasts any period.
	WebhookMemory = 90 * 24 * time.Hour
	// WebhookHold is how long a sender may hold a webhook before another is given it.
	WebhookHold = 30 * time.Second
)

// ErrLockoutsCrowded is QueueLockoutWebhook's refusal.
var ErrLockoutsCrowded = errors.New("no webhook is sent for a lockout while " + webhookStream + " is a quarter full")

func init() {
	streams = append(streams, jetstream.StreamConfig{
		Name:        webhookStream,
		Description: "Weir's webhooks: waiting, sent and failed",
		Subjects:    []string{queuedPrefix + ">", failedPrefix + "*"},
		Discard:     jetstream.DiscardNew,
		MaxAge:      WebhookMemory,
	})
}

// QueueWebhook stores a webhook unless one with its id, which must be letters, digits and _, is stored already.
func (b *Bus) QueueWebhook(ctx context.Context, id string, data []byte) error {
	return b.publishOnce(ctx, queuedPrefix+id, data)
}

// QueueLockoutWebhook is QueueWebhook for a lockout. Clients decide how many of those there are, so they are refused once
// the stream is a quarter full. That leaves room for the records of their failure, and for every other webhook.
func (b *Bus) QueueLockoutWebhook(ctx context.Context, id string, data []byte) error {
	s, err := b.js.Stream(ctx, webhookStream)
	if err == nil && crowded(s.CachedInfo()) {
		err = forgetLockouts(ctx, s)
	}
	if err != nil {
		return fmt.Errorf("store a webhook: %w", err)
	}
	if d := depthOf(s.CachedInfo()); crowded(s.CachedInfo()) {
		return fmt.Errorf("%w: it holds %d of %d bytes", ErrLockoutsCrowded, d.Bytes, d.MaxBytes)
	}
	return b.publishOnce(ctx, lockoutPrefix+id, data)
}

func crowded(info *jetstream.StreamInfo) bool {
	d := depthOf(info)
	return d.MaxBytes > 0 && d.Bytes >= d.MaxBytes/4
}

// forgetLockouts drops the lockouts that come before the oldest waiting webhook, and renews the stream's cached state.
func forgetLockouts(ctx context.Context, s jetstream.Stream) error {
	queue, err := s.Consumer(ctx, webhookConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	done := queue.CachedInfo().AckFloor.Stream
	if done == 0 {
		return nil
	}
	if err := s.Purge(ctx, jetstream.WithPurgeSubject(lockoutPrefix+"*"), jetstream.WithPurgeSequence(done+1)); err != nil {
		return err
	}
	_, err = s.Info(ctx)
	return err
}

// FailWebhook records that a webhook was given up.
func (b *Bus) FailWebhook(ctx context.Context, id string, data []byte) error {
	return b.publishOnce(ctx, failedPrefix+id, data)
}

func (b *Bus) publishOnce(ctx context.Context, subject string, data []byte) error {
	_, err := b.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(0))
	if err != nil && errorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
		return fmt.Errorf("store a webhook: %w", err)
	}
	return nil
}

// WebhookQueue opens the consumer that all senders share. It counts each webhook's attempts and holds its next one back,
// across restarts.
func (b *Bus) WebhookQueue(ctx context.Context) (jetstream.Consumer, error) {
	c, err := b.js.CreateOrUpdateConsumer(ctx, webhookStream, jetstream.ConsumerConfig{
		Durable: webhookConsumer, FilterSubject: queuedPrefix + ">", AckPolicy: jetstream.AckExplicitPolicy, AckWait: WebhookHold,
		MaxAckPending: -1, // Those that wait for a retry must not hold up new ones.
	})
	if err != nil {
		return nil, fmt.Errorf("open the queue of webhooks: %w", err)
	}
	return c, nil
}

// WebhooksWaiting counts the webhooks that are neither delivered nor given up.
func (b *Bus) WebhooksWaiting(ctx context.Context) (n uint64, err error) {
	var queue jetstream.Consumer
	s, err := b.js.Stream(ctx, webhookStream)
	if err == nil {
		queue, err = s.Consumer(ctx, webhookConsumer)
	}
	if err == nil {
		n, err = unacknowledged(ctx, s, queue.CachedInfo())
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, fmt.Errorf("read the queue of webhooks: %w", err)
	}
	return n, nil
}

// FailedWebhooks returns up to limit records that follow a place, oldest first, and the place of the last if more follow.
func (b *Bus) FailedWebhooks(ctx context.Context, after uint64, limit int) (records [][]byte, next uint64, err error) {
	s, err := b.js.Stream(ctx, webhookStream)
	for err == nil {
		var m *jetstream.RawStreamMsg
		if m, err = s.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(failedPrefix+"*")); errors.Is(err, jetstream.ErrMsgNotFound) {
			return records, 0, nil
		} else if err == nil && len(records) == limit {
			return records, after, nil
		} else if err == nil {
			records, after = append(records, m.Data), m.Sequence
		}
	}
	return nil, 0, fmt.Errorf("read the failed webhooks: %w", err)
}
