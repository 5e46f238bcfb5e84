package policy

import (
	"strings"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// Counts returns what the limit counts, as the policy spells it: a meter's name, or the unit.
func (l *Limit) Counts() string {
	if l.Unit == Metered {
		return l.Meter
	}
	return l.Unit.String()
}

// Per returns the limit's window or period as a policy would spell it, or "" for a concurrent limit or credits.
func (l *Limit) Per() string {
	switch kind := l.Rule.Kind; {
	case kind == meter.Day:
		return "day"
	case kind == meter.Month:
		return "month"
	case !kind.IsRate():
		return ""
	}
	text := l.Rule.Per.String()
	if l.Rule.Per%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if l.Rule.Per%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Subject returns what the limit counts by, as the policy spells it.
func (l *Limit) Subject() []string {
	by := make([]string, len(l.By))
	for i, source := range l.By {
		by[i] = source.String()
	}
	return by
}
