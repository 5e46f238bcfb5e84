package meter_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

func TestPeriods(t *testing.T) {
	in := func(name string, anchor int) *meter.Calendar {
		return meter.NewCalendar(meter.Era{Zone: zone(name), AnchorDay: anchor})
	}
	moved := meter.NewCalendar(meter.Era{Zone: time.UTC, AnchorDay: 1},
		meter.Era{Since: at("2026-06-10T12:00:00Z"), Zone: zone("America/Denver"), AnchorDay: 20},
		meter.Era{Since: at("2026-06-10T13:00:00Z"), Zone: zone("Asia/Seoul"), AnchorDay: 15})
	for name, c := range map[string]struct {
		calendar      *meter.Calendar
		kind          meter.Kind
		t, start, end string
	}{
		"the default":                {nil, meter.Month, "2026-12-31T23:59:59Z", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"},
		"the 31st in February":       {in("UTC", 31), meter.Month, "2026-02-10T00:00:00Z", "2026-01-31T00:00:00Z", "2026-02-28T00:00:00Z"},
		"the 31st again in March":    {in("UTC", 31), meter.Month, "2026-02-28T00:00:00Z", "2026-02-28T00:00:00Z", "2026-03-31T00:00:00Z"},
		"a day of 25 hours":          {in("Europe/Paris", 1), meter.Day, "2023-10-29T12:00:00Z", "2023-10-28T22:00:00Z", "2023-10-29T23:00:00Z"},
		"a day with no midnight":     {in("America/Santiago", 1), meter.Day, "2023-09-03T12:00:00Z", "2023-09-03T04:00:00Z", "2023-09-04T03:00:00Z"},
		"a day with two midnights":   {in("America/Havana", 1), meter.Day, "2023-11-05T12:00:00Z", "2023-11-05T04:00:00Z", "2023-11-06T05:00:00Z"},
		"a change waits for the end": {moved, meter.Month, "2026-06-20T00:00:00Z", "2026-06-01T00:00:00Z", "2026-07-01T00:00:00Z"},
		"the last change then holds": {moved, meter.Month, "2026-07-01T00:00:00Z", "2026-07-01T00:00:00Z", "2026-07-14T15:00:00Z"},
		"days change sooner":         {moved, meter.Day, "2026-06-11T01:00:00Z", "2026-06-11T00:00:00Z", "2026-06-11T15:00:00Z"},
	} {
		if p := c.calendar.Period(c.kind, at(c.t)); p.Start != at(c.start) || p.End != at(c.end) {
			t.Errorf("%s: [%v, %v), want [%s, %s)", name, p.Start.Std(), p.End.Std(), c.start, c.end)
		}
	}
}

func TestPeriodsTileTime(t *testing.T) {
	zones := []string{"UTC", "America/Santiago", "America/Havana", "Asia/Kathmandu", "Pacific/Apia", "Pacific/Kiritimati", "Africa/Cairo"}
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		start := at("2011-01-01T00:00:00Z").Add(time.Duration(seed) * 365 * 24 * time.Hour) // Apia skipped a day in 2011
		eras, since := make([]meter.Era, 6), start
		for i := range eras {
			eras[i] = meter.Era{Since: since, Zone: zone(zones[rng.IntN(len(zones))]), AnchorDay: 1 + rng.IntN(31)}
			since = since.Add(time.Duration(rng.Int64N(int64(80 * 24 * time.Hour))))
		}
		for _, kind := range []meter.Kind{meter.Day, meter.Month} {
			for p := meter.NewCalendar(eras[0]).Period(kind, start); p.End < start.Add(500*24*time.Hour); {
				next := meter.NewCalendar(eras[0], eras[1:]...).Period(kind, p.End)
				last := meter.NewCalendar(eras[0], eras[1:]...).Period(kind, next.End-1)
				if next.Start != p.End || next.End <= next.Start || last != next {
					t.Fatalf("seed %d: after %v comes [%v, %v)", seed, p.End.Std(), next.Start.Std(), next.End.Std())
				}
				p = next
			}
		}
	}
}
