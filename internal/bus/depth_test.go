package bus_test

import (
	"fmt"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

func TestDepthCountsWhatTheLedgerLacks(t *testing.T) {
	b, ctx := natstest.Start(t).Connect(), t.Context()
	for seq := range uint64(2) {
		expect.NoError(t, b.PublishBatch(1, seq, []byte("batch"))(ctx))
	}
	expect.NoError(t, b.PublishOutside(ctx, []byte("events")))
	outside, err := b.OutsideDepth(ctx)
	if err != nil || outside.Waiting != 1 || outside.Age <= 0 {
		t.Errorf("outside: %+v, %v", outside, err)
	}
	reader, err := b.LogReader(ctx)
	expect.NoError(t, err)
	messages, err := reader.Fetch(ctx, 1)
	expect.NoError(t, err)
	log, err := b.LogDepth(ctx)
	if err != nil || log.Waiting != 2 || log.Age <= 0 || log.Bytes == 0 || log.MaxBytes <= log.Bytes {
		t.Errorf("with one message in a writer's hands: %+v, %v", log, err)
	}
	expect.Eventually(t, "nothing waits", func() bool {
		for _, m := range messages {
			expect.NoError(t, m.Ack())
		}
		if log, err = b.LogDepth(ctx); log.Waiting > 0 {
			messages, _ = reader.Fetch(ctx, 1)
		}
		return err == nil && log.Waiting == 0 && log.Age == 0
	})
}

func TestWhatWasJustStoredIsWaiting(t *testing.T) {
	b, ctx := natstest.Start(t).Connect(), t.Context()
	queue, err := b.WebhookQueue(ctx)
	expect.NoError(t, err)
	for n := range uint64(100) {
		expect.NoError(t, b.PublishBatch(1, n, []byte("batch"))(ctx))
		log, err := b.LogDepth(ctx)
		expect.NoError(t, err)
		expect.Equal(t, "batches", log.Waiting, n+1)

		expect.NoError(t, b.QueueWebhook(ctx, fmt.Sprint(n), nil))
		waiting, err := b.WebhooksWaiting(ctx)
		expect.NoError(t, err)
		expect.Equal(t, "webhooks", waiting, 1)
		m, err := queue.Next()
		expect.NoError(t, err)
		expect.NoError(t, m.DoubleAck(ctx))
	}
}
