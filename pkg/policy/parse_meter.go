package policy

import (
	"slices"
	"strings"
)

// A counter has 15 digits, which a meter's decimals split between the whole part and the fraction.
const defaultDecimals, maxDecimals = 6, 12

// Each meter is a rollup to keep, and the ledger writes all of its text into one query.
const (
	maxMeters      = 256
	maxMeterFields = 16 // in where, and in group_by
	maxMeterText   = 512
)

var builtInMeters = []string{MeterRequests, MeterRefused, MeterCU}

func (p *parser) meters(it *item) {
	for _, it := range p.atMost(maxMeters, it, p.mapping(it)) {
		p.checkName(it.line, "meter", it.name)
		if slices.Contains(builtInMeters, it.name) {
			p.at(it.line, "%q is a built-in meter: give this one another name", it.name)
		}
		fields := p.fields(it, "a meter", "event", "sum", "max", "latest", "unique", "where", "group_by", "decimals")
		p.require(it, fields, "a meter", "event")
		m := &Meter{Name: it.name, Aggregate: Aggregate(p.choose(fields, aggregates[1:]) + 1), Where: map[string]string{}}
		m.Event, _ = p.shortText(fields["event"], maxMeterText)
		m.Field, _ = p.shortText(fields[m.Aggregate.String()], maxMeterText)
		if m.Aggregate != Sum {
			p.forbid(fields, "is only for a meter that sums", "decimals")
		} else if places := p.amount(fields["decimals"], defaultDecimals); places > maxDecimals {
			p.at(fields["decimals"].line, "decimals must be from 0 to %d", maxDecimals)
		} else {
			m.Decimals = int32(places)
		}
		for _, entry := range p.atMost(maxMeterFields, fields["where"], p.mapping(fields["where"])) {
			p.shortText(scalar("where", entry.line, entry.name), maxMeterText)
			m.Where[entry.name] = p.whereValue(entry)
		}
		listed := map[string]bool{}
		for _, entry := range p.atMost(maxMeterFields, fields["group_by"], oneOrMore(fields["group_by"])) {
			field, ok := p.shortText(entry, maxMeterText)
			if ok && listed[field] {
				p.at(entry.line, "group_by: %q is listed twice", field)
			}
			listed[field], m.GroupBy = true, append(m.GroupBy, field)
		}
		p.policy.Meters[m.Name] = m
	}
}

func (p *parser) whereValue(it *item) string {
	text, _ := p.shortText(it, maxMeterText)
	if n, ok := parseNumber(text); ok && it.tag != "!!str" {
		return n.String()
	}
	if it.tag == "!!bool" {
		return strings.ToLower(text)
	}
	return text
}

// meterName reads a reference to a meter.
func (p *parser) meterName(it *item) string {
	name, ok := p.text(it)
	if ok && p.policy.Meters[name] == nil && !slices.Contains(builtInMeters, name) && !p.full() {
		known := slices.Concat(builtInMeters, sortedKeys(p.policy.Meters))
		p.at(it.line, "there is no meter named %q%s", name, p.suggest(name, known))
	}
	return name
}
