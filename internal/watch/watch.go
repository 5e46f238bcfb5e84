// Package watch is the work in ingest that follows usage: it moves the counters of spend limits, and finds what webhooks
// tell of. Any number of processes may do it at once, and none keeps state that a crash could lose.
package watch

import (
	"context"
	"errors"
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
	"github.com/weirmeter/weir/pkg/meter"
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
	spenders    recent[spender]
	callers     recent[caller]
	lateCallers recent[lateCaller]
	attempts    recent[attempt]

	queuedMu sync.Mutex
	queued   map[string]bool // spares JetStream the webhooks that it is known to have
}

func newWatcher(c Config) *watcher {
	return &watcher{Config: c, book: charges.NewBook(c.Mirror), quotas: quota.NewReader(c.Mirror, c.Bus), queued: map[string]bool{}}
}

// Run watches until ctx ends.
func Run(ctx context.Context, c Config) error {
	w := newWatcher(c)
	jobs := []job{{name: "follow the log", round: w.follow}, {name: "price spend limits", round: bounded((&caps{watcher: w}).round)}}
	if c.Alerts != nil {
		jobs = append(jobs,
			job{name: "check quotas and credits", round: bounded((&thresholds{watcher: w}).round)},
			job{name: "check ended quotas", round: bounded((&endings{watcher: w, since: time.Now().Add(-lookBack)}).round)},
			job{name: "check a day's last requests", round: bounded(w.checkLate)},
			job{name: "check lockouts", round: bounded(w.lockouts), pause: w.lockoutPause},
			job{name: "check closed statements", round: bounded(w.statements)},
		)
	}
	var running sync.WaitGroup
	for _, j := range jobs {
		running.Go(func() { w.repeat(ctx, j) })
	}
	running.Wait()
	return nil
}

type job struct {
	name  string
	round func(context.Context) error
	// pause, if set, takes the place of roundEvery after a round that succeeded.
	pause func() time.Duration
}

func bounded(round func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, roundTimeout)
		defer cancel()
		return round(ctx)
	}
}

// repeat logs a job's failure only once it has lasted, since a reconciler is away for a moment at every start. A
// lockout that finds no room may be over before then, so that is logged at once.
func (w *watcher) repeat(ctx context.Context, j job) {
	for failures := 0; ; {
		pause := roundEvery
		if err := j.round(ctx); err == nil {
			if failures = 0; j.pause != nil {
				pause = j.pause()
			}
		} else if failures++; failures%60 == 5 && ctx.Err() == nil || failures == 1 && errors.Is(err, bus.ErrLockoutsCrowded) {
			w.Log.Warn().Err(err).Msgf("cannot %s; still trying", j.name)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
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
			if e.Account == "" || e.Outcome == events.Rejected {
				continue
			}
			if w.Alerts != nil {
				w.noteIfLate(who, meter.Time(e.Time))
			}
			if who == last {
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
	terms := accounts.Terms{Plan: s.plan}
	return &accounts.Account{ID: s.account, Terms: terms, History: []accounts.Version{{Terms: terms}}}
}

func anyLimit(rules *charges.Rules, is func(*policy.Limit) bool) bool {
	return rules != nil && slices.ContainsFunc(rules.Limits, is)
}
