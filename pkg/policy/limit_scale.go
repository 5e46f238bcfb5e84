package policy

import (
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/meter"
)

// scale is how much of the limit's counter makes one unit.
//
//go:noinline
func (l *Limit) scale() int64 {
	scale := int64(1)
	for range l.digits {
		scale *= 10
	}
	return scale
}

// Most returns the highest number that the limit, or an override of it, can have.
func (l *Limit) Most() int64 { return meter.MaxAmount / l.scale() }

// Decimals returns how many decimal places the limit's counter keeps. Its Rule and its claims are in those units.
func (l *Limit) Decimals() int32 { return l.digits }

// Quantity converts an amount of the limit's counter to the units that the policy is written in.
func (l *Limit) Quantity(amount int64) decimal.Decimal { return decimal.New(amount, -l.digits) }

// Whole is Quantity, rounded down.
func (l *Limit) Whole(amount int64) int64 {
	if l.digits == 0 {
		return amount
	}
	return amount / l.scale()
}

func clampAmount(d decimal.Decimal) int64 {
	return decimal.Min(d, decimal.NewFromInt(meter.MaxAmount)).IntPart()
}
