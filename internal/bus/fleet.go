package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirmeter/weir/pkg/meter"
)

// Reports and updates are plain NATS messages: the protocol repairs what is lost.
const (
	reportSubject = "weir.fleet.report"
	activeSubject = "weir.fleet.active"
	peekSubject   = "weir.fleet.peek"
	updatePrefix  = "weir.fleet.update."
)

// ErrNoReconciler reports that NATS is there but no reconciler is listening.
var ErrNoReconciler = errors.New("no reconciler is active")

func updateSubject(edge meter.EdgeID) string { return fmt.Sprintf("%s%016x", updatePrefix, edge) }

func (b *Bus) subscribe(subject string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := b.nc.Subscribe(subject, handle)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// SendReport sends an edge's report. If no reconciler is listening, the server tells the edge's OnUpdate at once.
func (b *Bus) SendReport(edge meter.EdgeID, report []byte) error {
	return b.nc.PublishRequest(reportSubject, updateSubject(edge), report)
}

// OnReport calls fn with each report, one at a time, until stop is called.
func (b *Bus) OnReport(fn func(report []byte)) (stop func(), err error) {
	return b.subscribe(reportSubject, func(m *nats.Msg) { fn(m.Data) })
}

// SendUpdate sends an update to one edge.
func (b *Bus) SendUpdate(edge meter.EdgeID, update []byte) error {
	return b.nc.Publish(updateSubject(edge), update)
}

// OnUpdate calls fn with each of an edge's updates, one at a time, until stop is called. It passes ErrNoReconciler for
// a report that reached nobody.
func (b *Bus) OnUpdate(edge meter.EdgeID, fn func(update []byte, err error)) (stop func(), err error) {
	return b.subscribe(updateSubject(edge), func(m *nats.Msg) {
		if len(m.Data) == 0 {
			fn(nil, ErrNoReconciler)
		} else {
			fn(m.Data, nil)
		}
	})
}

// AnswerActive makes AskActive succeed, until stop is called.
func (b *Bus) AnswerActive() (stop func(), err error) {
	return b.subscribe(activeSubject, func(m *nats.Msg) { _ = m.Respond(nil) })
}

// AskActive returns nil if a reconciler answers within the timeout, and ErrNoReconciler if none is listening.
func (b *Bus) AskActive(ctx context.Context, timeout time.Duration) error {
	_, err := b.askReconciler(ctx, timeout, activeSubject, nil)
	return err
}

// OnPeek calls fn with each request to read counters, until stop is called. answer may be called later.
func (b *Bus) OnPeek(fn func(request []byte, answer func([]byte))) (stop func(), err error) {
	return b.subscribe(peekSubject, func(m *nats.Msg) { fn(m.Data, func(data []byte) { _ = m.Respond(data) }) })
}

// Peek asks the reconciler to read counters.
func (b *Bus) Peek(ctx context.Context, request []byte) ([]byte, error) {
	return b.askReconciler(ctx, stallTimeout, peekSubject, request)
}

func (b *Bus) askReconciler(ctx context.Context, timeout time.Duration, subject string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	m, err := b.nc.RequestWithContext(ctx, subject, request)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, ErrNoReconciler
	} else if err != nil {
		return nil, err
	}
	return m.Data, nil
}

// Sync returns once the server has everything that was sent before it.
func (b *Bus) Sync() error { return b.nc.FlushTimeout(stallTimeout) }
