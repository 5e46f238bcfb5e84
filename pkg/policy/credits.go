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

// Charge returns the plan's charge for a meter, or nil.
func (p *Plan) Charge(meterName string) *Charge {
	if p.Price != nil {
		if i := slices.IndexFunc(p.Price.Charges, func(c Charge) bool { return c.Meter == meterName }); i >= 0 {
			return &p.Price.Charges[i]
		}
	}
	return nil
}

// credits makes a limit for each meter that can be prepaid. The colon keeps its name apart from the file's.
func (p *parser) credits() {
	add := func(l *Limit) {
		l.Name, l.Index, l.By = "credits:"+l.Counts(), len(p.policy.Limits)+len(p.policy.Credits), []Source{newSource(Account, "")}
		l.Rule = meter.Limit{Kind: meter.Lifetime, Afterwards: l.Unit == Metered, Strict: l.Unit != Metered}
		l.meets(p.dearest)
		p.policy.Credits = append(p.policy.Credits, l)
	}
	add(&Limit{Unit: Requests})
	add(&Limit{Unit: CU})
	for _, name := range sortedKeys(p.policy.Meters) {
		if m := p.policy.Meters[name]; m.TakesCredits() {
			add(&Limit{Unit: Metered, Meter: name, meter: m, digits: m.Decimals})
		}
	}
}

// TakesCredits reports whether the meter can be prepaid. For a meter of requests a group_by field named limit rules that
// out, since it hides the dimension that says what credits paid for.
func (m *Meter) TakesCredits() bool {
	return (m.Aggregate == Sum || m.Aggregate == Count) && (m.Event != RequestEvent || !slices.Contains(m.GroupBy, "limit"))
}

// CreditMeters says in words which meters can have credits.
const CreditMeters = "credits are for requests, cu, and meters that sum or count"

func (p *parser) prepaid(it *item, plan *Plan) (meters []string) {
	for _, entry := range p.some(it) {
		name := p.meterName(entry)
		switch m := p.policy.Meters[name]; {
		case name == MeterRefused || m != nil && !m.TakesCredits():
			p.at(entry.line, "%q cannot be prepaid: %s", name, CreditMeters)
		case m != nil && m.Event != RequestEvent && plan.Allots(name):
			p.at(entry.line, "%q reads outside events, so it can be prepaid only on a plan with no quota or charge for it", name)
		case slices.Contains(meters, name):
			p.at(entry.line, "prepaid: %q is listed twice", name)
		case len(meters) == MaxPrepaid:
			p.at(entry.line, "a plan may have at most %d prepaid meters", MaxPrepaid)
			return meters
		}
		meters = append(meters, name)
	}
	return meters
}
