// Package webhook queues webhooks in JetStream and delivers them, signed per Standard Webhooks, at least once.
package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/bus"
)

const recordVersion = 1

// LockoutStarted is the one type of event that clients can bring about in any number.
const LockoutStarted = "lockout.started"

// An Event is something to tell of.
type Event struct {
	Type string
	// Identity tells the event from others of its type. Every process that sees it must give the same.
	Identity []any
	Data     any
}

// ID returns the event's webhook-id.
func (e Event) ID() string {
	return fmt.Sprintf("msg_%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %#v", e.Type, e.Identity)))
}

// A Failure is a webhook that was given up.
type Failure struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Body     json.RawMessage `json:"body" doc:"What was sent."`
	Time     time.Time       `json:"time,omitzero" doc:"Of the last attempt."`
	Attempts int             `json:"attempts,omitempty"`
	Cause    string          `json:"cause,omitempty" doc:"Why the last attempt failed."`
}

// A record is a webhook as it is stored, waiting or failed. Its body is fixed when it is first queued.
type record struct {
	Version int `json:"version"`
	Failure
}

func decodeRecord(data []byte) (r record, err error) {
	if err = json.Unmarshal(data, &r); r.Version != recordVersion {
		return r, fmt.Errorf("a stored webhook has version %d, and this release reads version %d", r.Version, recordVersion)
	}
	return r, err
}

// Queue returns once the event is durable. An event that is queued again, by any process, is sent no second time.
func Queue(ctx context.Context, b *bus.Bus, e Event) error {
	body, err := json.Marshal(struct {
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      any       `json:"data"`
	}{e.Type, time.Now().UTC().Truncate(time.Second), e.Data})
	if err != nil {
		return err
	}
	data, err := json.Marshal(record{recordVersion, Failure{ID: e.ID(), Type: e.Type, Body: body}})
	if err != nil {
		return err
	}
	if e.Type == LockoutStarted {
		return b.QueueLockoutWebhook(ctx, e.ID(), data)
	}
	return b.QueueWebhook(ctx, e.ID(), data)
}

// Failures returns a page of the webhooks that were given up, oldest first, and the place to go on from if more follow.
func Failures(ctx context.Context, b *bus.Bus, after uint64, limit int) (failures []Failure, next uint64, err error) {
	stored, next, err := b.FailedWebhooks(ctx, after, limit)
	failures = make([]Failure, len(stored))
	for i, data := range stored {
		r, err := decodeRecord(data)
		if err != nil {
			return nil, 0, err
		}
		failures[i] = r.Failure
	}
	return failures, next, err
}
