package policy

import (
	"slices"

	"github.com/weirmeter/weir/pkg/meter"
)

// MaxPrepaid bounds the meters that a plan lists as prepaid, and those that one account holds credits for.
const MaxPrepaid = 4

// Credit returns the limit that holds an account's prepaid credits for a meter, or nil if the meter cannot have any.
// Its number is 0: the sum of the account's top-ups overrides that.
func (p *Policy) Credit(meterName string) *Limit {
	if i := slices.IndexFunc(p.Credits, func(l *Limit) bool { return l.Counts() == meterName }); i >= 0 {
		return p.Credits[i]
	}
	return nil
}

// Extends reports whether l holds credits that take over from a quota once that is used up. A quota for each address
// or person protects others, and no payment lifts it.
func (l *Limit) Extends(quota *Limit) bool {
	return l.Rule.Kind == meter.Lifetime && (quota.Rule.Kind == meter.Day || quota.Rule.Kind == meter.Month) &&
		l.Unit == quota.Unit && l.Meter == quota.Meter && !l.Outside() && !quota.Rule.Shadow && !quota.Rule.Deferred &&
		!slices.ContainsFunc(quota.By, func(s Source) bool { return s.Kind != Account && s.Kind != Key })
}

// Outside reports whether the limit is on a meter of events that no edge decides. Nothing can say of such an event
// whether a quota, credits or the bill paid for it, so credits for one must be all that a plan has.
func (l *Limit) Outside() bool { return l.meter != nil && l.meter.Event != RequestEvent }

// Allots reports whether the plan has a quota or a charge for a meter of the policy.
func (p *Plan) Allots(meterName string) bool {
	return p.Charge(meterName) != nil || slices.ContainsFunc(p.Limits, func(l *Limit) bool {
		return l.Meter == meterName && l.Rule.Kind.IsQuota() && !l.Rule.Shadow
	})
}

// TakesCredits reports whether the meter can be prepaid. For a meter of requests a group_by field named limit rules that
// out, since it hides the dimension that says what credits paid for.
func (m *Meter) TakesCredits() bool {
	return (m.Aggregate == Sum || m.Aggregate == Count) && (m.Event != RequestEvent || !slices.Contains(m.GroupBy, "limit"))
}

// CreditMeters says in words which meters can have credits.
const CreditMeters = "credits are for requests, cu, and meters that sum or count"
