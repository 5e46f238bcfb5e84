package meter

import (
	"slices"
	"time"
)

// owe records a charge that does not fit, and lets it take what capacity is free.
func (u *Use) owe(l *Limit, c *Charge) {
	u.Debt = min(u.Debt+c.Amount, ceiling)
	u.Grain = 1
	if c.Whole && c.Amount <= l.Max {
		u.Grain = c.Amount
	}
	// This may add a slot, which debt then carries from window to window, so it is rounded as an admission is.
	u.repay(l, u.round(l, l.expiry(u.At, nil)))
}

// repay moves debt into the capacity that is free now, until expiry.
func (u *Use) repay(l *Limit, expiry Time) {
	if !l.carriesDebt() {
		u.Debt = 0
		return
	}
	if u.Grain < 1 || u.Grain > l.Max {
		u.Grain = 1
	}
	amount := l.Max - u.Level
	if amount < u.Debt {
		amount -= amount % u.Grain
	}
	if amount = min(amount, u.Debt); amount > 0 {
		u.Debt -= amount
		u.insert(expiry, amount)
	}
}

// repayUntil passes each slot that frees by the given time on to the debt. It stops early once the debt is gone.
func (u *Use) repayUntil(l *Limit, until Time) {
	for {
		if u.repay(l, l.expiry(u.At, nil)); u.Debt == 0 || u.Slots[0].Expiry > until {
			return
		}
		if !u.skipWindows(l, until) {
			u.At = u.Slots[0].Expiry
			u.expire(u.At)
		}
	}
}

// skipWindows jumps over windows in which every slot would only be refilled, so that a huge debt takes no longer to
// work out than a small one.
func (u *Use) skipWindows(l *Limit, until Time) bool {
	n := min(int64(until.Sub(u.At)/l.Per), u.Debt/u.Level-1)
	latest := l.expiry(u.At, nil)
	irregular := func(s Slot) bool {
		return s.Amount%u.Grain != 0 || s.Expiry > latest || l.Kind == Fixed && s.Expiry != latest
	}
	if n <= 0 || u.Level > l.Max || slices.ContainsFunc(u.Slots, irregular) {
		return false
	}
	u.Debt -= n * u.Level
	u.shift(time.Duration(n) * l.Per)
	return true
}
