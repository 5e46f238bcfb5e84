package eventfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/table"
)

var dateAndClock = regexp.MustCompile(`^(.+?),?[T\s]+(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*([AP]M)?\s*(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$`)

// Time reads a date in any common spelling, with or without a time of day. One that has no offset is in zone, and is
// refused if zone is nil.
func Time(text string, zone *time.Location) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil && !t.IsZero() {
		return t, nil
	}
	unreadable := fmt.Errorf("%.40q is not a time such as 2026-06-01T09:00:00Z", text)
	day, clock, half, offset := text, "0:00", "", ""
	if m := dateAndClock.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		day, clock, half, offset = m[1], m[2], m[3], m[4]
	} else if text == "" || strings.Contains(text, ":") {
		return time.Time{}, unreadable
	}
	date, err := table.Date(day)
	if err != nil {
		return time.Time{}, err
	}
	layout := "15:04:05"
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	if half != "" {
		layout = "3:04:05PM"
	}
	switch {
	case offset == "" && zone == nil:
		return time.Time{}, fmt.Errorf("%.40q does not say its zone: add an offset, or give --tz", text)
	case offset == "":
	case offset[0] == '+' || offset[0] == '-':
		layout, offset = layout+"-0700", (strings.Replace(offset, ":", "", 1) + "00")[:5]
	default:
		zone, offset = time.UTC, ""
	}
	t, err := time.ParseInLocation(time.DateOnly+" "+layout, date.Format(time.DateOnly)+" "+clock+half+offset, cmp.Or(zone, time.UTC))
	if err != nil || t.IsZero() {
		return t, unreadable
	}
	return t, nil
}
