package policy

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/events"
)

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
