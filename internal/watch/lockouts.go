package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/webhook"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// countersAtOnce keeps the reconciler's answer within a message.
	countersAtOnce = 128
	// looksInALockout is how often the shortest lockout is looked for while it lasts, but never within leastPause.
	looksInALockout = 10
	leastPause      = 20 * time.Millisecond
)

// An attempt is a request that counted towards a lockout, or was refused by one.
type attempt struct {
	limit               *policy.Limit
	counter             meter.CounterID
	account, key, route string
}

func (a attempt) Clone() attempt {
	return attempt{a.limit, a.counter, strings.Clone(a.account), strings.Clone(a.key), strings.Clone(a.route)}
}

type lockoutData struct {
	Name    string    `json:"name"`
	By      []string  `json:"by"`
	Subject string    `json:"subject"`
	Account string    `json:"account,omitempty"`
	Key     string    `json:"key,omitempty"`
	Route   string    `json:"route,omitempty"`
	Until   time.Time `json:"until"`
}

func isLockout(l *policy.Limit) bool { return l.Rule.Lockout > 0 && !l.Rule.Shadow }

func locksOut(rules *charges.Rules) bool { return anyLimit(rules, isLockout) }

func (w *watcher) noteAttempt(rules *charges.Rules, e *events.Event) {
	for _, l := range rules.AppendLimits(make([]*policy.Limit, 0, 32), e.Route, e.Plan) {
		if !isLockout(l) {
			continue
		}
		if end := charges.EndingOf(e); e.Outcome == events.Admitted && end.Leaves(l) > 0 || e.Limit == l.Name {
			if id, ok := rules.Counter(l, w.book.Caller(rules, e), e); ok {
				w.attempts.note(attempt{l, id, e.Account, e.KeyID, e.Route})
			}
		}
	}
}

// lockoutPause is shorter than a round's usual pause where a lockout could begin and end within that.
func (w *watcher) lockoutPause() time.Duration {
	pause := roundEvery
	if rules := w.book.RulesAt(time.Time{}); rules != nil {
		for _, l := range rules.Limits {
			if isLockout(l) {
				pause = min(pause, max(l.Rule.Lockout/looksInALockout, leastPause))
			}
		}
	}
	return pause
}

// lockouts reads the counters of recent attempts. One that is locked has a single slot, which ends with the lockout.
func (w *watcher) lockouts(ctx context.Context) error {
	return w.attempts.look(reconcilerLag, func(attempts []attempt) error {
		for some := range slices.Chunk(attempts, countersAtOnce) {
			records, err := w.counters(ctx, some)
			if err != nil {
				return err
			}
			for i, r := range records {
				if r.Limit.Lockout == 0 || r.Use.Level < r.Limit.Max || len(r.Use.Slots) != 1 {
					continue
				}
				a, until := some[i], r.Use.Slots[0].Expiry
				err := w.queue(ctx, webhook.Event{
					Type: webhook.LockoutStarted, Identity: []any{a.counter, until},
					Data: lockoutData{a.limit.Name, a.limit.Subject(), fmt.Sprintf("%016x", a.counter), a.account, a.key, a.route, until.Std()},
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// counters reads the reconciler's records whole, since a claim's answer does not tell a lockout from places in flight.
func (w *watcher) counters(ctx context.Context, attempts []attempt) ([]meter.Record, error) {
	records := make([]meter.Record, len(attempts))
	for i, a := range attempts {
		records[i] = meter.Record{Counter: a.counter, Limit: a.limit.Rule}
	}
	var codec bus.Codec
	answer, err := w.Bus.Peek(ctx, codec.AppendPeek(nil, records))
	if err != nil {
		return nil, err
	}
	return codec.ReadPeek(answer)
}
