package bus_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd"
)

func TestAFloodOfLockoutsLeavesRoomForOtherWebhooksAndForTheLog(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), embedded(t, natsd.Options{Dir: t.TempDir(), MaxStoreBytes: 32 << 20})
	b := connect(t, bus.Options{InProcess: s, MaxLogBytes: 8 << 20})
	expect.NoError(t, b.Setup(ctx))
	expect.NoError(t, b.BoundStreams(ctx))
	queue, err := b.WebhookQueue(ctx)
	expect.NoError(t, err)
	body, ids := make([]byte, 64<<10), 0
	fill := func(add func(id string) error) (n int, err error) {
		for ; n < 1000; n++ {
			ids++
			if err = add(fmt.Sprint(ids)); err != nil {
				break
			}
		}
		return n, err
	}
	lockout := func(id string) error { return b.QueueLockoutWebhook(ctx, id, body) }

	expect.NoError(t, b.QueueWebhook(ctx, "statement", nil))
	n, err := fill(lockout)
	expect.Equal(t, "lockouts in a quarter of 1 MiB", n, 4)
	expect.Contains(t, "the refusal", fmt.Sprint(err), "WEIR_WEBHOOKS is a quarter full")

	for range 3 {
		m, err := queue.Next()
		expect.NoError(t, err)
		expect.NoError(t, m.DoubleAck(ctx))
	}
	n, _ = fill(lockout)
	expect.Equal(t, "lockouts in place of two that were sent", n, 2)
	expect.NoError(t, b.QueueWebhook(ctx, "statement", nil)) // It is still remembered.

	n, err = fill(func(id string) error { return b.QueueWebhook(ctx, id, body) })
	expect.Equal(t, "other webhooks", n, 11)
	expect.Contains(t, "the refusal", fmt.Sprint(err), "maximum bytes exceeded")
	for i := range 4 + 11 {
		m, err := queue.Next()
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint("the size of waiting webhook ", i), len(m.Data()), len(body))
	}
	for seq := range uint64(15) {
		expect.NoError(t, b.PublishBatch(7, seq, make([]byte, 512<<10))(ctx))
	}
}

func TestARestoredStreamOfWebhooksTakesLockouts(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), embedded(t, natsd.Options{Dir: t.TempDir()})
	nc, err := nats.Connect("", nats.InProcessServer(s))
	expect.NoError(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	expect.NoError(t, err)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "WEIR_WEBHOOKS", Subjects: []string{"weir.webhook.queued.*"}})
	expect.NoError(t, err)

	b := connect(t, bus.Options{InProcess: s})
	expect.NoError(t, b.Setup(ctx))
	expect.NoError(t, b.BoundStreams(ctx))
	expect.NoError(t, b.QueueLockoutWebhook(ctx, "a", nil))
	info, err := stream.Info(ctx)
	expect.NoError(t, err)
	expect.Equal(t, "what a full stream does", info.Config.Discard, jetstream.DiscardNew)
}
