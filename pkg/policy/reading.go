package policy

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// Matches reports whether the meter reads an event of this type with these fields. Values are compared as text.
func (m *Meter) Matches(eventType string, fields []events.Field) bool {
	if eventType != m.Event {
		return false
	}
	for name, want := range m.Where {
		if !slices.Contains(fields, events.Field{Name: name, Value: want}) {
			return false
		}
	}
	return true
}

// text returns the meter's field, which is "1" for a count. It is "" if the event does not match, or lacks the field.
func (m *Meter) text(eventType string, fields []events.Field) string {
	if !m.Matches(eventType, fields) {
		return ""
	}
	if m.Aggregate == Count {
		return "1"
	}
	for _, f := range fields {
		if f.Name == m.Field {
			return f.Value
		}
	}
	return ""
}

// NumberPattern is the text that a meter takes for a number. It bounds the exponent, so that a short value cannot stand
// for a huge one.
const NumberPattern = `^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`

// largestNumber is the most that the ledger sums. It too compares as a float.
const largestNumber = 1e30

var fieldNumber = regexp.MustCompile(NumberPattern)

// Value returns the number that an event gives the meter: its field, or 1 for a count. It is not ok if the event does
// not match, or the field is missing, not a number or above largestNumber.
func (m *Meter) Value(eventType string, fields []events.Field) (value decimal.Decimal, ok bool) {
	text := m.text(eventType, fields)
	if n, _ := strconv.ParseFloat(text, 64); !fieldNumber.MatchString(text) || math.Abs(n) > largestNumber {
		return decimal.Zero, false
	}
	value, err := decimal.NewFromString(text)
	return value, err == nil
}

// Reported returns what an event adds to the counter of a Metered limit, which may be negative. It does not allocate
// for a whole number.
func (l *Limit) Reported(eventType string, fields []events.Field) int64 {
	text := l.meter.text(eventType, fields)
	if text == "" {
		return 0
	}
	if n, err := strconv.ParseUint(text, 10, 63); err == nil {
		return min(int64(n), l.Most()) * l.scale()
	}
	value, _ := l.meter.Value(eventType, fields)
	return int64(value.Sign()) * clampAmount(value.Abs().Shift(l.digits).Round(0))
}

// CountsEvents reports whether each request counts as one, whatever it costs or reports.
func (l *Limit) CountsEvents() bool {
	return l.Unit == Requests || l.Unit == Metered && l.meter.Aggregate == Count
}

// scale is how much of the limit's counter makes one unit.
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
