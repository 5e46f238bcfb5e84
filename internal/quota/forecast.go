package quota

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// minPace is the least time over which a pace is taken, so that a period's first request forecasts nothing wild.
	minPace = time.Minute
	// backdateTimeout keeps a ledger that is away from holding up the live counters.
	backdateTimeout = 3 * time.Second
)

func (s *Standing) forecast() {
	start := max(s.Period.Start, meter.TimeOf(s.since))
	s.RunsOut = forecast(s.claim.Used, s.claim.Remaining, start.Std(), s.asked, s.Period.End.Std())
}

// forecast returns when what remains will be gone at the pace since start, or zero if not before end.
func forecast(used, remaining int64, start, now, end time.Time) time.Time {
	if remaining == 0 {
		return now.UTC()
	}
	lasts := float64(max(now.Sub(start), minPace)) * float64(remaining) / float64(used)
	if lasts >= float64(end.Sub(now)) {
		return time.Time{}
	}
	return now.Add(time.Duration(lasts)).UTC()
}

// Backdate forecasts again for accounts that have usage from before they were registered, at the pace since its first
// hour. If the ledger does not answer, the forecasts stay as they are.
func Backdate(ctx context.Context, l *ledger.Ledger, standings []Standing) {
	ctx, cancel := context.WithTimeout(ctx, backdateTimeout)
	defer cancel()
	var young []*Standing
	var latest time.Time
	for i := range standings {
		if s := &standings[i]; s.RunsOut.After(s.asked) && s.since.After(s.Period.Start.Std()) && s.Key == "" && s.Limit.Unit != policy.Spend {
			young, latest = append(young, s), slices.MaxFunc([]time.Time{latest, s.since}, time.Time.Compare)
		}
	}
	for from, at := range bySource(young) {
		for page := range billing.Pages(slices.Collect(maps.Keys(at))) {
			q := from.query(page)
			q.To, q.Window = latest, ledger.Hour
			_ = billing.EachAccount(ctx, l, q, func(id string, row ledger.Row) {
				for _, s := range at[id] {
					if !row.End.After(s.since) {
						s.since = row.Start
						s.forecast()
					}
				}
			})
		}
	}
}
