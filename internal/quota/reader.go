package quota

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// part is how many standings are held, and asked of the reconciler, at a time.
	part = 1024
	// peekTimeout bounds the wait for one part.
	peekTimeout = 10 * time.Second
)

// ErrNoPolicy means that no policy is stored, so there are no limits.
var ErrNoPolicy = errors.New("there is no policy yet")

// A Reader reads standings under the policy in force. It is safe for concurrent use.
type Reader struct {
	mirror *accounts.Mirror
	book   *charges.Book
	bus    *bus.Bus
}

// NewReader returns a Reader. It sees what the mirror holds, so sync that first to see the latest change.
func NewReader(m *accounts.Mirror, b *bus.Bus) *Reader { return &Reader{m, charges.NewBook(m), b} }

// Account returns how an account stands against every limit that it can meet: its plan's, the routes', then its
// credits. A limit by key has a Standing for each of keys, which are some or all of [accounts.Mirror.ActiveKeys].
func (r *Reader) Account(ctx context.Context, a *accounts.Account, keys []accounts.Key, now time.Time) ([]Standing, error) {
	rules := r.book.RulesAt(time.Time{})
	if rules == nil {
		return nil, ErrNoPolicy
	}
	var standings []Standing
	for _, l := range limitsOf(rules, a.Plan) {
		standings = appendStandings(standings, rules, l, a, keys, now)
	}
	standings = appendCredits(standings, rules, a)
	return standings, r.peek(ctx, standings, now)
}

// Credits returns how each of an account's credits stands.
func (r *Reader) Credits(ctx context.Context, a *accounts.Account, now time.Time) ([]Standing, error) {
	rules := r.book.RulesAt(time.Time{})
	if rules == nil {
		return nil, ErrNoPolicy
	}
	standings := appendCredits(nil, rules, a)
	return standings, r.peek(ctx, standings, now)
}

// A Holder is an account, and the keys whose quotas are wanted.
type Holder struct {
	*accounts.Account
	Keys []accounts.Key
}

// Allowances returns the holders' quotas that count by account or key, and their credits.
func (r *Reader) Allowances(ctx context.Context, holders []Holder, now time.Time) (standings []Standing, err error) {
	rules := r.book.RulesAt(time.Time{})
	if rules == nil {
		return nil, nil
	}
	for _, h := range holders {
		standings = appendCredits(appendQuotas(standings, rules, h, now), rules, h.Account)
	}
	return standings, r.peek(ctx, standings, now)
}

func appendQuotas(dst []Standing, rules *charges.Rules, h Holder, now time.Time) []Standing {
	for _, l := range limitsOf(rules, h.Plan) {
		if isOwnQuota(l) && (len(h.Keys) > 0 || !l.CountsBy(policy.Key)) {
			dst = appendStandings(dst, rules, l, h.Account, h.Keys, now)
		}
	}
	return dst
}

func appendCredits(dst []Standing, rules *charges.Rules, a *accounts.Account) []Standing {
	for _, c := range rules.CreditsOf(a.Plan, rules.Caller(a.ID, ""), a.PursesAt(time.Time{})) {
		period := a.Calendar.Period(meter.Lifetime, 0)
		period.Start = meter.TimeOf(a.History[0].Since.Truncate(time.Second)) // Credits pay for outside events from then on.
		dst = append(dst, Standing{
			Account: a.ID, Plan: a.Plan, Limit: c.Limit, Max: c.Limit.Quantity(c.Rule.Max), Period: period, Counted: true, Credit: &c,
			claim: meter.Claim{Limit: c.Rule, Counter: c.Counter},
		})
	}
	return dst
}

// Quotas yields every registered account's quotas that count by account or key, in order of account. It yields them in
// parts, each of whole accounts, and ends after an error.
func (r *Reader) Quotas(ctx context.Context, now time.Time) iter.Seq2[[]Standing, error] {
	return func(yield func([]Standing, error) bool) {
		rules := r.book.RulesAt(time.Time{})
		if rules == nil {
			return
		}
		var keys map[string][]accounts.Key
		if slices.ContainsFunc(rules.Limits, func(l *policy.Limit) bool { return isOwnQuota(l) && l.CountsBy(policy.Key) }) {
			keys = r.mirror.ActiveKeys("", now)
		}
		var standings []Standing
		all := r.mirror.Accounts()
		for i, a := range all {
			standings = appendQuotas(standings, rules, Holder{a, keys[a.ID]}, now)
			if len(standings) < part && i < len(all)-1 {
				continue
			}
			if err := r.peek(ctx, standings, now); err != nil {
				yield(nil, err)
				return
			}
			if !yield(standings, nil) {
				return
			}
			standings = nil
		}
	}
}

func limitsOf(rules *charges.Rules, plan string) []*policy.Limit {
	return append(rules.AppendLimits(nil, "", plan), rules.RouteLimits...)
}

// isOwn reports whether the limit's counters are each one account's, and can be listed.
func isOwn(l *policy.Limit) bool {
	return !slices.ContainsFunc(l.By, func(s policy.Source) bool { return s.Kind != policy.Account && s.Kind != policy.Key })
}

func isOwnQuota(l *policy.Limit) bool { return l.Rule.Kind.IsQuota() && isOwn(l) }

func appendStandings(dst []Standing, rules *charges.Rules, l *policy.Limit, a *accounts.Account, keys []accounts.Key, now time.Time) []Standing {
	rule := rules.Rule(l, a.Overrides)
	s := Standing{Account: a.ID, Plan: a.Plan, Limit: l, Max: l.Quantity(rule.Capacity()), rules: rules}
	if rule.Kind.IsQuota() {
		s.Period = a.Calendar.Period(rule.Kind, meter.TimeOf(now))
	}
	if !isOwn(l) || l.CountsBy(policy.Key) && len(keys) == 0 {
		return append(dst, s)
	}
	if !l.CountsBy(policy.Key) {
		keys = []accounts.Key{{}}
	}
	for _, key := range keys {
		s.Key, s.since = key.ID, a.History[0].Since
		if key.ID != "" && key.ID == key.Subject {
			s.since = key.Created
		}
		s.claim = meter.Claim{Limit: rule, Calendar: a.Calendar}
		s.claim.Counter, s.Counted = rules.Counter(l, rules.Caller(a.ID, key.Subject), nil)
		dst = append(dst, s)
	}
	return dst
}

func (r *Reader) peek(ctx context.Context, standings []Standing, now time.Time) error {
	var claims []meter.Claim
	for i := range standings {
		if standings[i].Counted {
			claims = append(claims, standings[i].claim)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	if err := fleet.Peek(ctx, r.bus, meter.TimeOf(now), claims); err != nil {
		return err
	}
	for i := range standings {
		if s := &standings[i]; s.Counted {
			s.claim, claims = claims[0], claims[1:]
			s.read(now)
		}
	}
	return nil
}
