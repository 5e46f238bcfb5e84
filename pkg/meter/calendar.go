package meter

import (
	"sync/atomic"
	"time"
)

// A Period is the span [Start, End).
type Period struct{ Start, End Time }

// An Era is a zone and an anchor, with the time at which an account asked for them.
type Era struct {
	Since Time
	Zone  *time.Location
	// AnchorDay is the day, 1 to 31, on which a month starts. A shorter month starts on its last day.
	AnchorDay int
}

// A Calendar divides time into an account's days and months, with no gap or overlap.
// A nil Calendar is UTC with months from the 1st. It is safe for concurrent use.
type Calendar struct {
	eras   []Era
	latest [2]atomic.Pointer[Period]
}

var utc = NewCalendar(Era{Zone: time.UTC, AnchorDay: 1})

// NewCalendar takes eras in order of time. The first covers all earlier time. Each later one starts when the period
// in force at its Since ends, so a change never cuts a period short; its own first period may be partial.
func NewCalendar(first Era, later ...Era) *Calendar {
	return &Calendar{eras: append([]Era{first}, later...)}
}

// lifetime is the one period of a Lifetime quota. It ends in the year 2191.
var lifetime = Period{End: 7e18}

// Period returns the Day, Month or Lifetime that holds t.
func (c *Calendar) Period(kind Kind, t Time) Period {
	if kind == Lifetime {
		return lifetime
	}
	if c == nil {
		c = utc
	}
	latest := &c.latest[kind-Day]
	if p := latest.Load(); p != nil && p.Start <= t && t < p.End {
		return *p
	}
	p := c.find(kind, t)
	latest.Store(&p)
	return p
}

func (c *Calendar) find(kind Kind, t Time) Period {
	era, from := c.eras[0], Time(0)
	for _, next := range c.eras[1:] {
		start := from // an era that is replaced before it starts never applies
		if next.Since >= from {
			start = era.period(kind, next.Since).End
		}
		if t < start {
			break
		}
		era, from = next, start
	}
	p := era.period(kind, t)
	p.Start = max(p.Start, from)
	return p
}

func (e Era) period(kind Kind, t Time) Period {
	year, month, day := t.Std().In(e.Zone).Date()
	start := func(offset int) Time {
		if kind == Day {
			return e.dayStart(year, month, day+offset)
		}
		m := month + time.Month(offset)
		last := time.Date(year, m+1, 0, 0, 0, 0, 0, time.UTC).Day()
		return e.dayStart(year, m, min(e.AnchorDay, last))
	}
	n := 0
	for start(n) > t {
		n--
	}
	for start(n+1) <= t {
		n++
	}
	return Period{start(n), start(n + 1)}
}

// dayStart returns the first instant of a date. Some zones skip or repeat midnight, and time.Date may then pick either
// side of the change.
func (e Era) dayStart(year int, month time.Month, day int) Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	underOffsetOf := func(t time.Time) time.Time {
		_, offset := t.In(e.Zone).Zone()
		return midnight.Add(-time.Duration(offset) * time.Second).In(e.Zone)
	}
	start := underOffsetOf(midnight.Add(-24 * time.Hour))
	if changed := underOffsetOf(start); !changed.Equal(start) {
		change, _ := start.ZoneBounds()
		return max(TimeOf(changed), TimeOf(change))
	}
	return TimeOf(start)
}
