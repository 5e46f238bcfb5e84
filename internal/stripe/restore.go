package stripe

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
)

const (
	markKey     = "stripe.restored"
	markVersion = 1
)

// A mark says that pushes between two times may be missing from every progress. Its times are zero if there was no restore.
type mark struct {
	Version  int       `json:"version"`
	Taken    time.Time `json:"taken"`
	Restored time.Time `json:"restored"`
}

func loadMark(ctx context.Context, store bus.Billing) (m mark, revision uint64, err error) {
	value, revision, err := store.Get(ctx, markKey)
	if err != nil || revision == 0 {
		return m, 0, err
	}
	if err = json.Unmarshal(value, &m); m.Version != markVersion {
		err = fmt.Errorf("the mark of a restore is of version %d, and this release reads version %d", m.Version, markVersion)
	}
	return m, revision, err
}

// MarkRestored makes later pushes ask Stripe what it was sent after a backup was taken.
func MarkRestored(ctx context.Context, b *bus.Bus, taken, now time.Time) error {
	store, err := b.Billing(ctx)
	if err != nil {
		return err
	}
	earlier, revision, err := loadMark(ctx, store)
	if err != nil {
		return err
	}
	if revision != 0 && earlier.Taken.Before(taken) { // Some accounts may have yet to catch up with that restore.
		taken = earlier.Taken
	}
	value, err := json.Marshal(mark{markVersion, taken.UTC(), now.UTC()})
	if err == nil {
		_, err = store.Swap(ctx, markKey, value, revision)
	}
	return err
}

// catchUp takes Stripe's totals as what was sent, once for each restore, and in one write. held says why it cannot yet,
// and then nothing may be sent.
func (a *account) catchUp(ctx context.Context) (held string, err error) {
	if a.Restored.Equal(a.mark.Restored) {
		return "", nil
	}
	now, ready := a.books.Now(), a.mark.Restored.Add(counted)
	if now.Before(ready) {
		return "Weir was restored, and Stripe may still be counting earlier pushes: this is held until " + ready.Format(time.RFC3339), nil
	}
	// A push reaches back as far as Stripe accepts. The start is a midnight because old hours are folded into days.
	from := max(a.mark.Taken.Add(-accepted).Unix(), now.Add(-billing.Lookback).Unix()) / day * day
	to := ready.Unix()/hour*hour + hour
	theirs := map[int64]int64{}
	customers := append([]string{a.customer(a.id), a.Customer}, a.Former...)
	slices.Sort(customers)
	for _, customer := range slices.Compact(customers) {
		if customer == "" || from >= to {
			continue
		}
		totals, err := a.client.totals(ctx, a.theirs, customer, from, to)
		if isRefusal(err) {
			return "Weir was restored, and Stripe gives no totals for " + customer + ": " + err.Error(), nil
		} else if err != nil {
			return "", err
		}
		for h, total := range totals {
			theirs[h] += int64(total)
		}
	}
	covered := func(h, _ int64) bool { return h >= from && h < to }
	maps.DeleteFunc(theirs, func(_, n int64) bool { return n == 0 })
	maps.DeleteFunc(a.Sent, covered)
	maps.Copy(a.Sent, theirs)
	a.Pending = slices.DeleteFunc(a.Pending, func(e event) bool { return covered(e.Hour, 0) })
	// Until an hour is compared with the ledger, all of it may be surplus.
	a.Surplus, a.Restored = theirs, a.mark.Restored
	return "", a.deliver(ctx, nil, false)
}

// spare returns an hour's change without the part that would take back usage which the ledger lost, and reports that part.
// A surplus only shrinks, so a later void is still sent, and lost events that are loaded again are not.
func (a *account) spare(h int64, change decimal.Decimal) decimal.Decimal {
	surplus := decimal.Min(decimal.NewFromInt(a.Surplus[h]), change.Neg())
	if !surplus.IsPositive() {
		delete(a.Surplus, h)
		return change
	}
	a.Surplus[h] = surplus.IntPart()
	a.find(Surplus, a.id, h, h+hour, surplus.Neg(), "Stripe has more than the restored ledger, and keeps it: load the lost events again, or credit it by hand if it was voided")
	return change.Add(surplus)
}
