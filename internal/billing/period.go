package billing

import (
	"fmt"
	"regexp"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/meter"
)

const monthLayout = "2006-01"

// A Period is one of an account's billing periods, [Start, End), in the zone that the account then had.
type Period struct {
	Name       string
	Start, End time.Time
	// whole is the length that the base fee pays for. A period is shorter only when it follows a change of zone or anchor.
	whole time.Duration
}

var periodName = regexp.MustCompile(`^(19[7-9]\d|20\d\d)-(0[1-9]|1[0-2])(\.[2-9])?$`)

// CheckPeriod says why name cannot be a period's. The empty name means the current period.
func CheckPeriod(name string) error {
	if name != "" && !periodName.MatchString(name) {
		return refuse(accounts.ErrInvalid, "period is %.40q: give the month that it starts in, such as 2026-06", name)
	}
	return nil
}

func monthOf(name string) time.Time {
	month, _ := time.Parse(monthLayout, name[:len(monthLayout)])
	return month
}

// A Calendar names an account's periods.
type Calendar struct {
	eras    []meter.Era
	periods *meter.Calendar
}

// NewCalendar follows an account's history. With none, periods are UTC months.
func NewCalendar(history []accounts.Version) (*Calendar, error) {
	c := new(Calendar)
	for _, v := range history {
		zone, err := accounts.LoadZone(v.Timezone)
		if err != nil {
			return nil, err
		}
		anchor, _ := time.Parse(time.DateOnly, v.Anchor) // The zero time, for no anchor, is on the 1st.
		if n := len(c.eras); n == 0 || c.eras[n-1].Zone != zone || c.eras[n-1].AnchorDay != anchor.Day() {
			c.eras = append(c.eras, meter.Era{Since: meter.TimeOf(v.Since), Zone: zone, AnchorDay: anchor.Day()})
		}
	}
	if c.eras == nil {
		c.eras = []meter.Era{{Zone: time.UTC, AnchorDay: 1}}
	}
	c.periods = meter.NewCalendar(c.eras[0], c.eras[1:]...)
	return c, nil
}

// At returns the period that holds t. Its name depends only on earlier periods, so it never changes.
func (c *Calendar) At(t time.Time) Period {
	p := c.unnumbered(t)
	number := 1
	for q := p; len(c.eras) > 1 && p.Start.Sub(q.Start) < 35*24*time.Hour && q.Start.Unix() > 0; {
		if q = c.unnumbered(q.Start.Add(-1)); q.Name == p.Name {
			number++
		}
	}
	if number > 1 {
		p.Name = fmt.Sprint(p.Name, ".", number)
	}
	return p
}

func (c *Calendar) unnumbered(t time.Time) Period {
	span := c.periods.Period(meter.Month, meter.TimeOf(t))
	era, whole := c.eras[0], span
	for _, later := range c.eras[1:] {
		if later.Since < span.Start {
			era, whole = later, meter.NewCalendar(later).Period(meter.Month, span.Start)
		}
	}
	start := span.Start.Std().In(era.Zone)
	return Period{start.Format(monthLayout), start, span.End.Std().In(era.Zone), time.Duration(whole.End - whole.Start)}
}

// Named returns the periods that start in a month, such as 2026-06, or the one with a name such as 2026-06.2.
func (c *Calendar) Named(name string) (periods []Period) {
	month := monthOf(name)
	const slack = 24 * time.Hour // more than any zone's offset
	for t := time.Unix(max(0, month.Add(-slack).Unix()), 0); t.Before(month.AddDate(0, 1, 0).Add(slack)); {
		p := c.At(t)
		if t = p.End; p.Name == name || p.Name[:len(monthLayout)] == name {
			periods = append(periods, p)
		}
	}
	return periods
}
