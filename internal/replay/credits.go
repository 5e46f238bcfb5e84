package replay

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// spendEarlier fills the counters of credits with what was spent before start.
func (r *run) spendEarlier(ctx context.Context, start time.Time) error {
	firsts := map[string]time.Time{}
	for _, a := range r.Mirror.Accounts() {
		for _, p := range a.PursesAt(start) {
			if first, ok := firsts[p.Meter]; !ok || p.First.At.Before(first) {
				firsts[p.Meter] = p.First.At
			}
		}
	}
	if len(firsts) == 0 {
		return nil
	}
	terms, err := billing.Follow(r.Mirror)(ctx)
	if err != nil {
		return err
	}
	for name, first := range firsts {
		l := r.rules.Credit(name)
		if l == nil {
			continue
		}
		spend := func(id string, n decimal.Decimal) {
			counter, _ := r.rules.Counter(l, r.rules.Caller(id, ""), nil)
			r.charge(meter.Adjustment(counter, &l.Rule, nil, meter.TimeOf(start), n.Shift(l.Decimals()).IntPart()), nil)
		}
		q := ledger.Query{Meter: name, Meters: r.rules.Meters, From: first.Add(-time.Minute), To: start}
		if l.Outside() {
			err = r.eachOutside(ctx, terms, q, spend)
		} else {
			err = terms.EachPrepaid(ctx, r.Ledger, q, spend)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachOutside is Terms.EachPrepaid for a meter of outside events.
func (r *run) eachOutside(ctx context.Context, terms *billing.Terms, q ledger.Query, visit func(string, decimal.Decimal)) error {
	for _, a := range r.Mirror.Accounts() {
		for _, paid := range terms.PrepaidOutside(a.ID, a.History[0].Since.Truncate(time.Second), q.To) {
			if paid.Meter != q.Meter {
				continue
			}
			rows, err := r.Ledger.Usage(ctx, ledger.Query{Meter: q.Meter, Meters: q.Meters, Account: a.ID, From: paid.From, To: paid.To})
			if err != nil {
				return err
			}
			visit(a.ID, rows[0].Value)
		}
	}
	return nil
}

// admit decides the claims with the credits that the account had then, and notes in e what those paid for.
func (r *run) admit(e *events.Event, quote policy.Cost) meter.Decision {
	payment := charges.Payment{Claims: r.claims, Limits: r.limits}
	decision, paid := payment.Admit(r.credits, quote, func(claims []meter.Claim) meter.Decision { return r.edge.Admit(meter.Time(e.Time), claims) })
	r.claims, r.limits, e.Limit = payment.Claims, payment.Limits, paid
	return decision
}

// stillCapped reports whether a spend limit that refused a request is in the proposed policy, and no higher.
func (r *run) stillCapped(then *charges.Rules, planName, refusedBy string) bool {
	find := func(rules *charges.Rules) *policy.Limit {
		if plan := rules.Plans[planName]; plan != nil {
			if l := plan.Limit(refusedBy); l != nil && l.Unit == policy.Spend && !l.Rule.Shadow {
				return l
			}
		}
		return nil
	}
	old, proposed := find(then), find(r.rules)
	return old != nil && proposed != nil && proposed.Rule.Max <= old.Rule.Max
}
