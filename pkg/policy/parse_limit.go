package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

func (p *parser) limitList(it *item) []*item { return p.atMost(maxLimits, it, p.list(it)) }

func (p *parser) register(l *Limit, entry *item) *Limit {
	l.Index = len(p.policy.Limits)
	p.policy.Limits, p.limitLines = append(p.policy.Limits, l), append(p.limitLines, entry.line)
	return l
}

func (p *parser) appendLimit(limits []*Limit, l *Limit, entry *item) []*Limit {
	if named(limits, l.Name) != nil {
		p.at(entry.line, "this list already has a limit named %q", l.Name)
	}
	return slices.Clip(append(limits, l))
}

// limit reads one limit, given its plan's price if it has one. It returns nil if the limit has no name.
func (p *parser) limit(it *item, price *Price) *Limit {
	fields := p.fields(it, "a limit", "name", "requests", "cu", "concurrent", "meter", "max", "spend",
		"per", "window", "burst", "by", "count", "lockout", "sync", "shadow")
	p.require(it, fields, "a limit", "name")
	name, ok := p.text(fields["name"])
	if !ok {
		return nil
	}
	p.checkName(fields["name"].line, "limit", name)
	l := &Limit{Name: name}
	p.limitAmount(l, it, fields, price)
	p.limitWindow(l, it, fields)
	p.limitSubject(l, fields["by"])

	rule := &l.Rule
	if l.Unit != Requests {
		p.forbid(fields, "is only for a limit on requests", "count")
	}
	l.Count, rule.Deferred = p.statuses(p.some(fields["count"])), fields["count"] != nil
	if rule.Kind != meter.Sliding && rule.Kind != meter.Fixed {
		p.forbid(fields, "is only for a sliding or fixed window", "lockout")
	}
	rule.Lockout = p.duration(fields["lockout"], time.Millisecond, 0)
	rule.Shadow = p.flag(fields["shadow"])
	sync := p.word(fields["sync"], "async", "strict")
	if sync == 1 && rule.Afterwards {
		p.at(fields["sync"].line, "a limit on a meter or on spend cannot be strict, since its use is known only afterwards")
	}
	rule.Strict = !rule.Shadow && !rule.Afterwards && (sync == 1 || sync < 0 && (rule.Kind.IsQuota() || rule.Lockout > 0))
	return l
}

func (p *parser) limitAmount(l *Limit, it *item, fields map[string]*item, price *Price) {
	unit := p.choose(fields, units)
	if unit < 0 {
		p.at(it.line, "limit %q needs one of %s", l.Name, strings.Join(units, ", "))
		return
	}
	l.Unit = Unit(unit)
	amount := fields[l.Unit.String()]
	if l.Unit != Metered {
		p.forbid(fields, `is only for a limit on a meter, as in {meter: tokens, max: 1000}`, "max")
	}
	switch l.Unit {
	case Metered:
		p.require(it, fields, "a limit on a meter", "max")
		p.limitMeter(l, amount, fields["max"])
	case Spend:
		if price == nil {
			p.at(amount.line, "spend is only for a limit of a plan that has a price")
			return
		}
		spend, _ := p.number(amount, price.Digits)
		l.digits, l.Rule.Afterwards = price.Digits, true
		if l.Rule.Max = clampAmount(spend.Shift(l.digits)); l.Rule.Max == meter.MaxAmount {
			p.at(amount.line, "spend must be below %d of the currency's minor unit", int64(meter.MaxAmount))
		}
	default:
		l.Rule.Max = p.amount(amount, 0)
	}
}

func (p *parser) limitMeter(l *Limit, name, most *item) {
	meterName, n := p.meterName(name), p.amount(most, 0)
	switch m := p.policy.Meters[meterName]; {
	case meterName == MeterRequests:
		l.Unit = Requests
	case meterName == MeterCU:
		l.Unit = CU
	case meterName == MeterRefused:
		p.at(name.line, "refusals cannot be limited, since a refused request is charged to no limit")
	case m == nil:
	case m.Aggregate != Sum && m.Aggregate != Count:
		p.at(name.line, "only a meter that sums or counts can be limited, and %q is a %s meter", m.Name, m.Aggregate)
	default:
		l.Meter, l.meter, l.digits, l.Rule.Afterwards = m.Name, m, m.Decimals, true
		if n > l.Most() {
			p.at(most.line, "max may be %d at most, since meter %q counts to %d decimal places: give the meter fewer, such as \"decimals: 0\"",
				l.Most(), m.Name, m.Decimals)
		}
	}
	l.Rule.Max = min(n, l.Most()) * l.scale()
}

func (p *parser) limitWindow(l *Limit, it *item, fields map[string]*item) {
	rule, per := &l.Rule, fields["per"]
	switch {
	case l.Unit == Concurrent:
		rule.Kind = meter.Concurrent
		p.forbid(fields, "does not apply to a concurrent limit", "per", "window", "burst")
		return
	case per == nil && l.Unit == Spend || per != nil && strings.EqualFold(per.text, "month"):
		rule.Kind = meter.Month
	case per == nil:
		p.at(it.line, `limit %q needs "per": a duration like 1m, or day or month`, l.Name)
	case l.Unit == Spend:
		p.at(per.line, "spend limits a billing period's charges, so per must be month")
	case strings.EqualFold(per.text, "day"):
		rule.Kind = meter.Day
	default:
		rule.Per = p.duration(per, time.Millisecond, time.Second, "day", "month")
	}
	if rule.Kind.IsQuota() {
		p.forbid(fields, "does not apply to a quota, which runs on the account's calendar", "window", "burst")
		return
	}
	window := p.word(fields["window"], "sliding", "fixed", "bucket")
	rule.Kind = []meter.Kind{meter.Sliding, meter.Fixed, meter.Bucket}[max(window, 0)]
	if burst := fields["burst"]; burst != nil {
		if rule.Kind != meter.Bucket && (window >= 0 || fields["window"] == nil) {
			p.at(burst.line, `burst needs "window: bucket"`)
		}
		if rule.Burst = p.amount(burst, 1); rule.Burst == 0 {
			p.at(burst.line, "burst must be at least 1")
		} else if rule.Burst > l.Most() {
			p.at(burst.line, "burst may be %d at most", l.Most())
		}
		rule.Burst = min(rule.Burst, l.Most()) * l.scale()
	}
}

func (p *parser) limitSubject(l *Limit, by *item) {
	// Charges, and events from anywhere but the edge, name only their account.
	m := p.policy.Meters[l.Meter]
	accountOnly := l.Unit == Spend || m != nil && m.Event != RequestEvent
	if by == nil {
		l.By = []Source{newSource(Key, "")}
		if accountOnly || l.Rule.Kind.IsQuota() {
			l.By[0] = newSource(Account, "")
		}
		return
	}
	l.By = p.sources(by, Key, Account, IP, Person, Global, Header, Query, Path, JSON)
	slices.SortFunc(l.By, func(a, b Source) int { return strings.Compare(a.text, b.text) })
	if len(l.By) > 1 && l.CountsBy(Global) {
		p.at(by.line, "by: global is one counter for everyone, so it cannot be listed with others")
	}
	if accountOnly && slices.ContainsFunc(l.By, func(s Source) bool { return s.Kind != Account }) {
		p.at(by.line, "limit %q can only count by account, since its use is not tied to a request", l.Name)
	}
}

// meets notes a call that the limit can meet.
func (l *Limit) meets(c Cost) { l.Rule.Dearest = max(l.Rule.Dearest, l.Amount(c), 1) }

func (l *Limit) sameRule(other *Limit) bool {
	return l.Unit == other.Unit && l.Meter == other.Meter && l.Rule == other.Rule && l.Count == other.Count &&
		slices.Equal(l.By, other.By)
}
