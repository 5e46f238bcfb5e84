package queryapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/pkg/meter"
)

// syncWait is how long a query waits to hear of an account's latest change. After that the mirror's copy serves, so
// that answers do not depend on NATS.
const syncWait = time.Second

// A Span is the range of time that a query asks about.
type Span struct {
	From string `query:"from" doc:"RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."`
	To   string `query:"to" doc:"Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."`
	TZ   string `query:"tz" doc:"An IANA zone, for dates and windows. Default: the account's, else UTC."`
}

// catchUp waits briefly for the mirror to hear of the latest change.
func (p Part) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	_ = p.Mirror.Sync(ctx)
}

// resolve fills in the defaults. Without an account, the billing periods are the zone's calendar months.
func (s Span) resolve(account *accounts.Account, now time.Time) (from, to time.Time, zone *time.Location, err error) {
	zone = time.UTC
	if s.TZ != "" {
		if zone, err = accounts.LoadZone(s.TZ); err != nil {
			return from, to, nil, api.RegistryError(err)
		}
	} else if account != nil {
		zone = account.Zone
	}
	days := meter.NewCalendar(meter.Era{Zone: zone, AnchorDay: 1})
	periods := days
	if account != nil {
		periods = account.Calendar
	}
	if from, err = instant("from", s.From, days, zone); err != nil {
		return from, to, nil, err
	}
	if to, err = instant("to", s.To, days, zone); err != nil {
		return from, to, nil, err
	}
	if s.To == "" {
		if from.After(now) {
			now = from
		}
		to = periods.Period(meter.Month, meter.TimeOf(now)).End.Std()
	}
	if s.From == "" {
		from = periods.Period(meter.Month, meter.TimeOf(to)-1).Start.Std()
	}
	return from, to, zone, nil
}

func instant(name, text string, days *meter.Calendar, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)) // a + that was not escaped arrives as a space
	date, notDate := time.Parse(time.DateOnly, text)
	if notDate == nil {
		t, err = time.Date(date.Year(), date.Month(), date.Day(), 12, 0, 0, 0, zone), nil
	}
	switch {
	case err != nil:
		return t, huma.Error422UnprocessableEntity(fmt.Sprintf("%s is %.40q: give a date such as 2026-06-01, or a time such as 2026-06-01T09:00:00Z", name, text))
	case t.Year() < 1970 || t.Year() > 2200:
		return t, huma.Error422UnprocessableEntity(name + " must be in the years 1970 to 2200")
	case notDate == nil: // Some zones skip midnight.
		return days.Period(meter.Day, meter.TimeOf(t)).Start.Std(), nil
	}
	return t, nil
}
