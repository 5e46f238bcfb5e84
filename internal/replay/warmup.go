package replay

import (
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	// inFlightFor is how long before the range a request is looked for that is still in flight in it.
	inFlightFor = 15 * time.Minute
	// longestWarmUp is twice the longest window.
	longestWarmUp = 2 * 366 * 24 * time.Hour
)

// warmUpStart returns the time of the earliest use that can still count at from.
func warmUpStart(rules *charges.Rules, all []*accounts.Account, from time.Time) time.Time {
	at := meter.TimeOf(from)
	start := at.Add(-inFlightFor)
	quotas := map[meter.Kind]bool{}
	for _, l := range rules.Limits {
		rule := &l.Rule
		if rule.Kind.IsQuota() {
			quotas[rule.Kind] = true
			continue
		}
		span := float64(rule.Per + rule.Lockout)
		if rule.Max > 0 {
			span *= max(float64(rule.Capacity())/float64(rule.Max), 1) // a bucket takes this long to fill
		}
		// A second window covers the debt that the first can start with.
		start = min(start, at.Add(-time.Duration(min(2*span, float64(longestWarmUp)))))
	}
	for kind := range quotas {
		start = min(start, (*meter.Calendar)(nil).Period(kind, at).Start)
		for _, a := range all {
			start = min(start, a.Calendar.Period(kind, at).Start)
		}
	}
	return max(start, 0).Std()
}
