package policy

import (
	"strings"

	"github.com/bojanz/currency"
	"github.com/shopspring/decimal"
)

func (p *parser) price(it *item) *Price {
	if it == nil {
		return nil
	}
	fields := p.fields(it, "a price", "currency", "base", "charges")
	p.require(it, fields, "a price", "currency")
	price := &Price{Base: p.decimal(fields["base"]), Digits: 2}
	if code, ok := p.text(fields["currency"]); ok {
		price.Currency = strings.ToUpper(code)
		if digits, ok := currency.GetDigits(price.Currency); ok {
			price.Digits = int32(digits)
		} else {
			p.at(fields["currency"].line, "currency: %q is not an ISO 4217 code like USD", code)
		}
	}
	lines := map[string]int{}
	for _, it := range p.list(fields["charges"]) {
		charge := p.charge(it)
		if first, ok := lines[charge.Meter]; ok && charge.Meter != "" {
			p.at(it.line, "meter %q is already charged on line %d", charge.Meter, first)
		}
		lines[charge.Meter], price.Charges = it.line, append(price.Charges, charge)
	}
	return price
}

func (p *parser) charge(it *item) Charge {
	fields := p.fields(it, "a charge", append([]string{"meter", "included"}, models...)...)
	p.require(it, fields, "a charge", "meter")
	c := Charge{Meter: p.meterName(fields["meter"]), Included: p.decimal(fields["included"])}
	model := p.choose(fields, models)
	if model < 0 {
		p.at(it.line, "a charge needs one of %s", strings.Join(models, ", "))
		return c
	}
	c.Model = Model(model)
	switch it := fields[c.Model.String()]; c.Model {
	case PerUnit:
		c.Unit = p.decimal(it)
	case PerPackage:
		fields := p.fields(it, "a package", "size", "price")
		p.require(it, fields, "a package", "size", "price")
		size, ok := p.number(fields["size"], maxPlaces)
		if ok && size.IsZero() {
			p.at(fields["size"].line, "size must be above 0")
		}
		c.Package = Package{size, p.decimal(fields["price"])}
	default:
		c.Tiers = p.tiers(it)
	}
	return c
}

func (p *parser) tiers(it *item) (tiers []Tier) {
	items := p.some(it)
	floor := decimal.Zero
	for i, it := range items {
		fields := p.fields(it, "a tier", "up_to", "unit", "flat")
		if fields["unit"] == nil && fields["flat"] == nil {
			p.at(it.line, `a tier needs "unit" or "flat"; write "unit: 0" for a free one`)
		}
		tier := Tier{Unit: p.decimal(fields["unit"]), Flat: p.decimal(fields["flat"])}
		if i == len(items)-1 {
			p.forbid(fields, "must be left out of the last tier, which prices all the rest", "up_to")
			return append(tiers, tier)
		}
		p.require(it, fields, "every tier but the last", "up_to")
		if upTo, ok := p.number(fields["up_to"], maxPlaces); ok {
			if !upTo.GreaterThan(floor) {
				p.at(fields["up_to"].line, "up_to must be above %s, since tiers rise", floor)
			}
			tier.UpTo, floor = &upTo, upTo
		}
		tiers = append(tiers, tier)
	}
	return tiers
}
