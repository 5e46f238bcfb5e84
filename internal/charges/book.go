package charges

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// keptVersions bounds the compiled policies that a Book holds.
const keptVersions = 16

// A Book works out the charges of stored events, under the policy and the terms that were in force for each. It reads
// only the mirror's memory, and charges nothing until that is ready and has a policy. It is safe for concurrent use.
type Book struct {
	mirror *accounts.Mirror

	mu       sync.Mutex
	compiled map[int64]*Rules // by the instant at which the version was stored
}

// NewBook returns a Book over a mirror.
func NewBook(m *accounts.Mirror) *Book { return &Book{mirror: m, compiled: map[int64]*Rules{}} }

// RulesAt returns the rules in force at t, or now if t is zero. The first policy covers all earlier time. It returns
// nil if there is none.
func (b *Book) RulesAt(t time.Time) *Rules {
	versions := b.mirror.Policies()
	if !t.IsZero() && len(versions) > 0 {
		versions = versions[:max(sort.Search(len(versions), func(i int) bool { return versions[i].Since.After(t) }), 1)]
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, v := range slices.Backward(versions) { // as on an edge, one that cannot be read leaves the one before it
		rules, ok := b.compiled[v.Since.UnixNano()]
		if !ok {
			if p, err := v.Compile(); err == nil {
				rules = Compile(p, b.mirror.Secret())
			}
			if len(b.compiled) == keptVersions {
				clear(b.compiled)
			}
			b.compiled[v.Since.UnixNano()] = rules
		}
		if rules != nil {
			return rules
		}
	}
	return nil
}

// Caller returns who made a request, as r counts it. Keys that were rotated into each other are one subject.
func (b *Book) Caller(r *Rules, e *events.Event) Caller {
	if e.Account == "" {
		return Caller{}
	}
	if key, ok := b.mirror.Key(e.KeyID); ok && key.Account == e.Account {
		return r.Caller(e.Account, key.Subject)
	}
	return r.Caller(e.Account, e.KeyID)
}

// AppendOutside appends the charges of an outside event that the ledger kept.
func (b *Book) AppendOutside(dst []meter.Charge, e *Outside) []meter.Charge {
	account := b.mirror.Account(e.Account)
	if r := b.RulesAt(e.notAfterReceipt(e.Time)); r != nil {
		dst = r.appendOutsideCredits(dst, e, account)
	}
	if r := b.RulesAt(e.Received); r != nil {
		dst = r.appendOutsideLimits(dst, e, account)
	}
	return dst
}

// AppendVoidedOutside appends the charges that give back what an outside event took of quotas.
func (b *Book) AppendVoidedOutside(dst []meter.Charge, e *Outside) []meter.Charge {
	return giveBack(b.AppendOutside(dst, e), len(dst))
}

// AppendRequest appends what a stored request left on quotas and credits.
func (b *Book) AppendRequest(dst []meter.Charge, e *events.Event) []meter.Charge {
	at := time.Unix(0, e.Time)
	r := b.RulesAt(at)
	if r == nil || e.Outcome != events.Admitted && e.Outcome != events.Continued {
		return dst
	}
	var overrides map[string]int64
	var calendar *meter.Calendar
	account := b.mirror.Account(e.Account)
	if account != nil {
		overrides, calendar = account.TermsAt(at).Overrides, account.Calendar
	}
	who, end := b.Caller(r, e), EndingOf(e)
	var paid Credits
	if e.Limit != "" { // With every top-up, since the edge's clock may put the request before the one that paid for it.
		paid = slices.DeleteFunc(r.CreditsOf(e.Plan, who, account.PursesAt(time.Time{})), func(c Credit) bool { return !Prepaid(e.Limit, c.Meter) })
	}
	for _, c := range paid {
		if amount := end.Leaves(c.Limit); amount != 0 {
			dst = append(dst, meter.Adjustment(c.Counter, c.Rule, nil, meter.Time(e.Time), amount))
		}
	}
	for _, l := range r.AppendLimits(make([]*policy.Limit, 0, 32), e.Route, e.Plan) {
		// A shadow limit is not charged for a request that it would have refused.
		if !l.Rule.Kind.IsQuota() || slices.Contains(e.Shadow, l.Name) || paid.Extend(l) {
			continue
		}
		if id, ok := r.Counter(l, who, e); ok {
			if amount := end.Leaves(l); amount != 0 {
				dst = append(dst, meter.Adjustment(id, r.Rule(l, overrides), calendar, meter.Time(e.Time), amount))
			}
		}
	}
	return dst
}

// AppendVoidedRequest appends the charges that give back what a stored request took of quotas.
func (b *Book) AppendVoidedRequest(dst []meter.Charge, e *events.Event) []meter.Charge {
	return giveBack(b.AppendRequest(dst, e), len(dst))
}

// giveBack negates the charges on quotas from first on, and drops the rest of those.
func giveBack(all []meter.Charge, first int) []meter.Charge {
	kept := all[:first]
	for _, c := range all[first:] {
		if c.Limit.Kind.IsQuota() {
			c.Amount = -c.Amount
			kept = append(kept, c)
		}
	}
	return kept
}
