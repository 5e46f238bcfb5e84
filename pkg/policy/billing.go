package policy

import "github.com/shopspring/decimal"

// The built-in meters, which a policy may price or limit but not define.
const (
	MeterRequests = "requests"
	MeterRefused  = "refused"
	MeterCU       = "cu"
)

// RequestEvent is the type of the edge's own events.
const RequestEvent = "request"

// An Aggregate is how a meter turns events into a quantity.
type Aggregate uint8

// The aggregates. All but Count read a field.
const (
	Count Aggregate = iota
	Sum
	Max
	Latest
	Unique
)

var aggregates = []string{"count", "sum", "max", "latest", "unique"}

// String returns the aggregate as the policy spells it.
func (a Aggregate) String() string { return aggregates[a] }

// A Meter turns events of one type into a quantity.
type Meter struct {
	Name      string
	Event     string
	Aggregate Aggregate
	Field     string
	// Where keeps only events whose fields have these values. A number is in plain notation, with no trailing zeros.
	Where   map[string]string
	GroupBy []string
	// Decimals is how many decimal places of each value a limit on the meter counts. Usage and bills keep them all.
	Decimals int32
}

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
