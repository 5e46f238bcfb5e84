package ledger

import (
	"cmp"
	"time"
	_ "time/tzdata" // Zones must not depend on what the host has installed.

	"github.com/weirmeter/weir/pkg/meter"
)

// A Window is the span of time that one row covers, on the clock of the query's zone.
type Window string

// The windows. With None, a row covers the query's whole range.
const (
	None   Window = ""
	Minute Window = "minute"
	Hour   Window = "hour"
	Day    Window = "day"
	Month  Window = "month"
)

// bounds returns From, each start of a window after it, and To. Windows are counted only over the times that the
// ledger can hold.
func (q Query) bounds() ([]time.Time, error) {
	zone := cmp.Or(q.Zone, time.UTC)
	bounds := []time.Time{q.From.In(zone)}
	if q.Window != None {
		next := q.Window.stepper(zone)
		for t := next(clamp(q.From).In(zone)); t.Before(clamp(q.To)); t = next(t) {
			if bounds = append(bounds, t); len(bounds) > MaxWindows {
				return nil, badQuery("the range holds more than %d windows of one %s: shorten it or choose a longer window",
					MaxWindows, q.Window)
			}
		}
	}
	return append(bounds, q.To.In(zone)), nil
}

// stepper returns a function from a time in zone to the start of the next window.
func (w Window) stepper(zone *time.Location) func(time.Time) time.Time {
	// Days and months are those of quotas, so that the two always agree.
	calendar := meter.NewCalendar(meter.Era{Zone: zone, AnchorDay: 1})
	return func(t time.Time) time.Time {
		switch w {
		case Minute:
			return nextTick(t, time.Minute)
		case Hour:
			return nextTick(t, time.Hour)
		case Day:
			return calendar.Period(meter.Day, meter.TimeOf(t)).End.Std().In(zone)
		default:
			return calendar.Period(meter.Month, meter.TimeOf(t)).End.Std().In(zone)
		}
	}
}

// nextTick returns when t's clock next shows a multiple of step, or is reset. An hour that repeats is two windows.
func nextTick(t time.Time, step time.Duration) time.Time {
	_, seconds := t.Zone()
	offset := time.Duration(seconds) * time.Second
	next := t.Add(offset).Truncate(step).Add(step - offset)
	if _, after := next.Zone(); after != seconds {
		_, next = t.ZoneBounds()
	}
	return next
}
