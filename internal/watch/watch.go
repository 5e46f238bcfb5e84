// Package watch is the work in ingest that follows usage: it moves the counters of spend limits, and finds what webhooks
// tell of. Any number of processes may do it at once, and none keeps state that a crash could lose.
package watch

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// roundEvery is the pause between two looks at what was active.
	roundEvery = time.Second
	// sweepEvery is how often every registered account is looked at, for whatever changed with no request.
	sweepEvery = time.Minute
	// roundTimeout bounds one round, a sweep included.
	roundTimeout = 5 * time.Minute
)

// Config holds what a watcher needs.
type Config struct {
	Bus    *bus.Bus
	Mirror *accounts.Mirror
	// Books waits for the ledger until its context ends.
	Books func(context.Context) (*billing.Books, error)
	// Alerts is nil when no webhooks are sent.
	Alerts *Alerts
	Log    zerolog.Logger
}

type watcher struct {
	Config
	book   *charges.Book
	quotas *quota.Reader

	// These hold what the log has shown since each job last looked.
	spenders recent[spender]
	callers  recent[caller]
	attempts recent[attempt]

	queuedMu sync.Mutex
	queued   map[string]bool // spares JetStream the webhooks that it is known to have
}

func newWatcher(c Config) *watcher {
	return &watcher{Config: c, book: charges.NewBook(c.Mirror), quotas: quota.NewReader(c.Mirror, c.Bus), queued: map[string]bool{}}
}

// Run watches until ctx ends.
func Run(ctx context.Context, c Config) error {
	w := newWatcher(c)
	jobs := map[string]func(context.Context) error{"follow the log": w.follow, "price spend limits": (&caps{watcher: w}).round}
	if c.Alerts != nil {
		jobs["check quotas and credits"] = (&thresholds{watcher: w}).round
		jobs["check ended quotas"] = (&endings{watcher: w, since: time.Now().Add(-lookBack)}).round
		jobs["check lockouts"] = w.lockouts
		jobs["check closed statements"] = w.statements
	}
	var running sync.WaitGroup
	for name, round := range jobs {
		running.Go(func() { w.repeat(ctx, name, round) })
	}
	running.Wait()
	return nil
}

// repeat logs a job's failure only once it has lasted, since a reconciler is away for a moment at every start.
func (w *watcher) repeat(ctx context.Context, name string, round func(context.Context) error) {
	for failures := 0; ; {
		if err := round(ctx); err == nil {
			failures = 0
		} else if failures++; failures%60 == 5 && ctx.Err() == nil {
			w.Log.Warn().Err(err).Msgf("cannot %s; still trying", name)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(roundEvery):
		}
	}
}

// follow notes who is active, from the oldest batch that the log holds. It reads nothing while no job needs it to.
func (w *watcher) follow(ctx context.Context) error {
	if w.Alerts == nil && !capped(w.book.RulesAt(time.Time{})) {
		return nil
	}
	first, _, err := w.Bus.LogSpan(ctx)
	if err != nil {
		return err
	}
	var decoder events.Decoder
	return w.Bus.Follow(ctx, max(first, 1)-1, func(_ uint64, data []byte) {
		rules := w.book.RulesAt(time.Time{})
		if rules == nil || decoder.Reset(data) != nil { // The ledger's writer reports a bad batch.
			return
		}
		hasCaps, hasLockouts := capped(rules), w.Alerts != nil && locksOut(rules)
		var last caller
		for _, e := range decoder.Events() {
			if hasLockouts {
				w.noteAttempt(rules, e)
			}
			who := caller{spender{e.Account, e.Plan}, e.KeyID, e.Limit}
			if who == last || e.Account == "" || e.Outcome == events.Rejected {
				continue
			}
			if last = who; hasCaps && spendLimits(rules, e.Plan) != nil {
				w.spenders.note(who.spender)
			}
			if w.Alerts != nil {
				w.callers.note(who)
			}
		}
	})
}

// A spender is an account, and the plan that its requests carry.
type spender struct{ account, plan string }

func (s spender) Clone() spender { return spender{strings.Clone(s.account), strings.Clone(s.plan)} }

// A caller is a spender's key, and the Limit of its event: what refused it, or which credits paid.
type caller struct {
	spender
	key, limit string
}

func (c caller) Clone() caller {
	return caller{c.spender.Clone(), strings.Clone(c.key), strings.Clone(c.limit)}
}

// holder returns the registered account, or one that stands for an account known only from its requests.
func (w *watcher) holder(s spender) *accounts.Account {
	if a := w.Mirror.Account(s.account); a != nil {
		return a
	}
	return &accounts.Account{ID: s.account, Terms: accounts.Terms{Plan: s.plan}, History: make([]accounts.Version, 1)}
}

func anyLimit(rules *charges.Rules, is func(*policy.Limit) bool) bool {
	return rules != nil && slices.ContainsFunc(rules.Limits, is)
}
