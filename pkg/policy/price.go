package policy

import (
	"slices"

	"github.com/shopspring/decimal"
)

// A Price is what a plan costs for one period.
type Price struct {
	// Currency is an ISO 4217 code, and Digits the decimal places of its minor unit.
	Currency string
	Digits   int32
	Base     decimal.Decimal
	// Charges name each meter at most once.
	Charges []Charge
}

// A Model is how a charge prices its quantity.
type Model uint8

const (
	// PerUnit prices each unit at [Charge.Unit].
	PerUnit Model = iota
	// PerPackage prices each started [Charge.Package].
	PerPackage
	// Graduated prices each unit by the tier that it falls in.
	Graduated
	// Volume prices every unit by the tier that the total falls in.
	Volume
)

var models = []string{"unit", "package", "graduated", "volume"}

// String returns the field that gives a charge this model.
func (m Model) String() string { return models[m] }

// A Charge prices one meter's quantity beyond Included.
type Charge struct {
	Meter    string
	Included decimal.Decimal
	Model    Model
	Unit     decimal.Decimal
	Package  Package
	// Tiers rise strictly.
	Tiers []Tier
}

// A Package is a number of units that are sold together. Size is above 0.
type Package struct {
	Size, Price decimal.Decimal
}

// A Tier covers quantities up to and including UpTo, which is nil for the last.
type Tier struct {
	UpTo       *decimal.Decimal
	Unit, Flat decimal.Decimal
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
