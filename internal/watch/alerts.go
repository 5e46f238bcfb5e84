package watch

import (
	"context"
	"errors"
	"slices"

	"github.com/weirmeter/weir/internal/webhook"
)

// Alerts is the flags that say when a webhook is due.
type Alerts struct {
	Thresholds []int `default:"80,100" placeholder:"PERCENT" help:"The shares of a quota at which to send one (default: ${default})."`
	LowCredits int   `default:"20" placeholder:"PERCENT" help:"Credits are low at this share of the last top-up (default: ${default})."`
}

// Check says what is wrong with the flags.
func (a Alerts) Check() error {
	if len(a.Thresholds) > 10 || slices.ContainsFunc(a.Thresholds, func(n int) bool { return n < 1 || n > 100 }) {
		return errors.New("--webhook-thresholds takes up to 10 percentages, each from 1 to 100")
	}
	if a.LowCredits < 0 || a.LowCredits > 99 {
		return errors.New("--webhook-low-credits takes a percentage from 0 to 99")
	}
	return nil
}

// queue makes a webhook durable. Every job finds the same event again and again, and it is sent once.
func (w *watcher) queue(ctx context.Context, e webhook.Event) error {
	id := e.ID()
	w.queuedMu.Lock()
	defer w.queuedMu.Unlock()
	if w.queued[id] {
		return nil
	}
	if len(w.queued) == mostRecent {
		clear(w.queued)
	}
	if err := webhook.Queue(ctx, w.Bus, e); err != nil {
		return err
	}
	w.queued[id] = true
	return nil
}
