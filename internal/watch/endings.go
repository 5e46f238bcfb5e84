package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	// lookBack is how long before it starts a process looks for periods that ended.
	lookBack = 24 * time.Hour
	// lastMoment is the end of a day in which a request's counter may not be read before it starts afresh. It is also how
	// long the requests that are in flight at that end are given to reach the log.
	lastMoment = 30 * time.Second
)

// A lateCaller made a request in the last moment of its account's day.
type lateCaller struct {
	caller
	end meter.Time
}

func (c lateCaller) Clone() lateCaller { return lateCaller{c.caller.Clone(), c.end} }

func (w *watcher) noteIfLate(who caller, at meter.Time) {
	const quarter = meter.Time(15 * time.Minute) // Every zone's day ends with one, so most requests need no look-up.
	if quarter-at%quarter > meter.Time(lastMoment) {
		return
	}
	if end := w.holder(who.spender).Calendar.Period(meter.Day, at).End; end.Sub(at) <= lastMoment {
		w.lateCallers.note(lateCaller{who, end})
	}
}

// checkLate sums from the ledger the quotas of late callers. It alone finds accounts that are not registered, and limits
// that ran out by refusing.
func (w *watcher) checkLate(ctx context.Context) error {
	return w.lateCallers.look(0, func(late []lateCaller) error {
		byEnd := map[meter.Time][]caller{}
		for _, c := range late {
			if time.Since(c.end.Std()) < lastMoment {
				w.lateCallers.note(c)
			} else {
				byEnd[c.end] = append(byEnd[c.end], c.caller)
			}
		}
		for end, callers := range byEnd {
			holders, refused := w.holdersOf(callers)
			if err := w.checkEnded(ctx, holders, refused, (end - 1).Std(), end.Std()); err != nil {
				return err
			}
		}
		return nil
	})
}

// endings sums from the ledger every registered account's quotas whose periods have ended, for a threshold that was passed
// by an outside event in the last minute, or while no ingest ran.
type endings struct {
	*watcher
	// since is an instant whose periods are yet to be checked, as are all later ones.
	since time.Time
}

func (e *endings) round(ctx context.Context) error {
	now := time.Now().Add(-lastMoment)
	if now.Sub(e.since) < lastMoment {
		return nil
	}
	if step := e.since.Add(lookBack / 2); step.Before(now) { // No day may fit between the two.
		now = step
	}
	ended := slices.DeleteFunc(e.Mirror.Accounts(), func(a *accounts.Account) bool {
		return a.Calendar.Period(meter.Day, meter.TimeOf(e.since)).End > meter.TimeOf(now) || a.History[0].Since.After(now)
	})
	if len(ended) > 0 {
		if err := e.checkEnded(ctx, e.holders(ended), nil, e.since, now); err != nil {
			return err
		}
	}
	e.since = now
	return nil
}

func (w *watcher) checkEnded(ctx context.Context, holders []quota.Holder, refused map[refusal]bool, since, now time.Time) error {
	books, err := w.Books(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(w.Bus.AwaitLog(ctx), w.Bus.AwaitOutside(ctx)); err != nil {
		return err
	}
	for some := range slices.Chunk(holders, holdersAtOnce) {
		standings, err := w.quotas.Ended(ctx, books, some, since, now)
		if err == nil {
			err = w.alert(ctx, standings, refused)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
