package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/webhook"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// lagRounds is for how many rounds a counter is read after its last request, since the reconciler may be behind.
	lagRounds = 3
	// holdersAtOnce bounds the standings that are held at a time.
	holdersAtOnce = 1000
	// lookBack is how long before it starts a process looks for periods that ended.
	lookBack = 24 * time.Hour
)

type quotaData struct {
	Account     string    `json:"account"`
	Plan        string    `json:"plan"`
	Key         string    `json:"key,omitempty"`
	Name        string    `json:"name"`
	Unit        string    `json:"unit"`
	Threshold   int       `json:"threshold"`
	Limit       string    `json:"limit"`
	Used        string    `json:"used"`
	PeriodStart time.Time `json:"period_start"`
	PeriodEnd   time.Time `json:"period_end"`
}

type creditsData struct {
	Account   string `json:"account"`
	Plan      string `json:"plan"`
	Meter     string `json:"meter"`
	Balance   string `json:"balance"`
	LastTopUp string `json:"last_top_up"`
}

// thresholds reads the live counters of quotas and credits.
type thresholds struct {
	*watcher
	swept time.Time
}

// A refusal is a limit that had no room for a request of an account.
type refusal struct{ account, limit string }

func (t *thresholds) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	err := t.callers.look(lagRounds, func(active []caller) error {
		holders, refused := make([]quota.Holder, len(active)), map[refusal]bool{}
		for i, c := range active {
			holders[i].Account = t.holder(c.spender)
			for _, name := range t.tooSmall(c) {
				refused[refusal{c.account, name}] = true
			}
			if key, ok := t.Mirror.Key(c.key); ok && key.Account == c.account {
				holders[i].Keys = []accounts.Key{key}
			} else if c.key != "" {
				holders[i].Keys = []accounts.Key{{ID: c.key, Subject: c.key}}
			}
		}
		return t.check(ctx, holders, refused)
	})
	if err != nil || time.Since(t.swept) < sweepEvery {
		return err
	}
	if err = t.check(ctx, t.holders(t.Mirror.Accounts()), nil); err == nil {
		t.swept = time.Now()
	}
	return err
}

// tooSmall names the limits that had no room for a caller's request. Credits pay only when the quota has none, and a
// quota refuses only when the credits have none.
func (t *thresholds) tooSmall(c caller) []string {
	rules := t.book.RulesAt(time.Time{})
	if c.limit == "" || rules == nil {
		return nil
	}
	names := []string{c.limit}
	for _, l := range rules.AppendLimits(nil, "", c.plan) {
		if credit := rules.Credit(l.Counts()); credit == nil || !credit.Extends(l) {
			continue
		} else if l.Name == c.limit {
			names = append(names, credit.Name)
		} else if charges.Prepaid(c.limit, l.Counts()) {
			names = append(names, l.Name)
		}
	}
	return names
}

func (t *thresholds) check(ctx context.Context, holders []quota.Holder, refused map[refusal]bool) error {
	for some := range slices.Chunk(holders, holdersAtOnce) {
		now := time.Now()
		standings, err := t.quotas.Allowances(ctx, some, now)
		if err != nil {
			return err
		}
		// A counter that was read after its period's end holds the next period's use.
		read := meter.TimeOf(time.Now())
		standings = slices.DeleteFunc(standings, func(s quota.Standing) bool { return s.Period.End <= read })
		if err := t.alert(ctx, standings, refused); err != nil {
			return err
		}
	}
	return nil
}

// holders gives accounts their keys, if any quota counts by key.
func (w *watcher) holders(all []*accounts.Account) []quota.Holder {
	var keys map[string][]accounts.Key
	byKey := func(l *policy.Limit) bool { return l.Rule.Kind.IsQuota() && l.CountsBy(policy.Key) }
	if len(all) > 0 && anyLimit(w.book.RulesAt(time.Time{}), byKey) {
		keys = w.Mirror.ActiveKeys("", time.Now())
	}
	holders := make([]quota.Holder, len(all))
	for i, a := range all {
		holders[i] = quota.Holder{Account: a, Keys: keys[a.ID]}
	}
	return holders
}

// alert queues the webhooks that the standings call for.
func (w *watcher) alert(ctx context.Context, standings []quota.Standing, refused map[refusal]bool) error {
	for i := range standings {
		s := &standings[i]
		if s.Max.IsZero() || s.Limit.Rule.Shadow {
			continue
		}
		// Calls seldom cost just what is left, so a limit that refuses its dearest ones is as good as used up.
		usedUp := s.Remaining.IsZero() || refused[refusal{s.Account, s.Limit.Name}] && s.Remaining.LessThan(s.Limit.Quantity(s.Limit.Rule.Dearest))
		due := w.quotaEvents
		if s.Credit != nil {
			due = w.creditEvents
		}
		for _, e := range due(s, usedUp) {
			if err := w.queue(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func percent(n int) decimal.Decimal { return decimal.New(int64(n), -2) }

func (w *watcher) quotaEvents(s *quota.Standing, usedUp bool) (due []webhook.Event) {
	for _, n := range slices.Sorted(slices.Values(w.Alerts.Thresholds)) {
		if usedUp || s.Reached(percent(n)) {
			due = append(due, webhook.Event{
				Type: "quota.threshold", Identity: []any{s.Counter(), s.Period.End, n},
				Data: quotaData{s.Account, s.Plan, s.Key, s.Limit.Name, s.Limit.Counts(), n, s.Max.String(), s.Used.String(), s.Period.Start.Std(), s.Period.End.Std()},
			})
		}
	}
	return due
}

func (w *watcher) creditEvents(s *quota.Standing, usedUp bool) (due []webhook.Event) {
	last := s.Credit.Last
	identity, data := []any{s.Counter(), last.ID}, creditsData{s.Account, s.Plan, last.Meter, s.Max.Sub(s.Used).String(), last.ID}
	if usedUp || s.Remaining.LessThanOrEqual(decimal.NewFromInt(last.Amount).Mul(percent(w.Alerts.LowCredits))) {
		due = append(due, webhook.Event{Type: "credits.low", Identity: identity, Data: data})
	}
	if usedUp {
		due = append(due, webhook.Event{Type: "credits.exhausted", Identity: identity, Data: data})
	}
	return due
}

// endings sums from the ledger the quotas whose periods have ended, for a threshold that was passed in the last moment.
type endings struct {
	*watcher
	// since is an instant whose periods are yet to be checked, as are all later ones.
	since time.Time
}

func (e *endings) round(ctx context.Context) error {
	// Requests that were in flight at the end have had this long to reach the log.
	now := time.Now().Add(-sweepEvery / 2)
	if now.Sub(e.since) < sweepEvery/2 {
		return nil
	}
	if step := e.since.Add(lookBack / 2); step.Before(now) { // No day may fit between the two.
		now = step
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	ended := slices.DeleteFunc(e.Mirror.Accounts(), func(a *accounts.Account) bool {
		end := func(kind meter.Kind) meter.Time { return a.Calendar.Period(kind, meter.TimeOf(e.since)).End }
		return min(end(meter.Day), end(meter.Month)) > meter.TimeOf(now) || a.History[0].Since.After(now)
	})
	if len(ended) > 0 {
		if err := e.check(ctx, e.holders(ended), now); err != nil {
			return err
		}
	}
	e.since = now
	return nil
}

func (e *endings) check(ctx context.Context, holders []quota.Holder, now time.Time) error {
	books, err := e.Books(ctx)
	if err == nil {
		err = cmp.Or(e.Bus.AwaitLog(ctx), e.Bus.AwaitOutside(ctx))
	}
	for some := range slices.Chunk(holders, holdersAtOnce) {
		var standings []quota.Standing
		if err == nil {
			standings, err = e.quotas.Ended(ctx, books.Ledger, some, e.since, now)
		}
		if err == nil {
			err = e.alert(ctx, standings, nil)
		}
	}
	return err
}
