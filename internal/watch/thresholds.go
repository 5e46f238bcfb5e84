package watch

import (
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
	// reconcilerLag is for how long a counter is read after its last request, since the reconciler may be behind.
	reconcilerLag = 2 * time.Second
	// holdersAtOnce bounds the standings that are held at a time.
	holdersAtOnce = 1000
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
	err := t.callers.look(reconcilerLag, func(active []caller) error {
		holders, refused := t.holdersOf(active)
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

// holdersOf returns each caller's account and key, and the limits that had no room for them.
func (w *watcher) holdersOf(callers []caller) ([]quota.Holder, map[refusal]bool) {
	holders, refused := make([]quota.Holder, len(callers)), map[refusal]bool{}
	for i, c := range callers {
		holders[i].Account = w.holder(c.spender)
		for _, name := range w.tooSmall(c) {
			refused[refusal{c.account, name}] = true
		}
		if key, ok := w.Mirror.Key(c.key); ok && key.Account == c.account {
			holders[i].Keys = []accounts.Key{key}
		} else if c.key != "" {
			holders[i].Keys = []accounts.Key{{ID: c.key, Subject: c.key}}
		}
	}
	return holders, refused
}

// tooSmall names the limits that had no room for a caller's request. Credits pay only when the quota has none, and a
// quota refuses only when the credits have none.
func (w *watcher) tooSmall(c caller) []string {
	rules := w.book.RulesAt(time.Time{})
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
