package policy

import (
	"slices"

	"github.com/weirmeter/weir/pkg/meter"
)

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
