package meter

import (
	"slices"
	"time"
)

const (
	// exactSlots is how many admissions a sliding window tracks one by one. Beyond it, expiries are rounded up to
	// 1/exactSlots of the window, which bounds a counter to twice this many slots.
	exactSlots = 100
	// ceiling is where use and debt saturate, far above any limit and far below overflow.
	ceiling = 1 << 60
	// unknownWait is the wait reported when room depends on requests that are still in flight.
	unknownWait = time.Second
	// century stands for "never" where a time must still be added to.
	century = 100 * 365 * 24 * time.Hour
)

// A Slot is an amount of use and the instant at which it stops counting.
type Slot struct {
	Expiry Time
	Amount int64
}

// Use is the state of one counter. The zero value is unused. Edges and the reconciler change it with the same code, so
// the same charges in the same order give the same Use.
type Use struct {
	// At is the instant that the rest describes. It never runs back.
	At Time
	// Level is the sum of Slots, or how much of a bucket is drawn.
	Level int64
	// Open is what requests in flight hold.
	Open int64
	// Debt is use that did not fit. It takes capacity as that frees, in multiples of Grain, so that calls admitted too
	// early fill later windows just as they would have by waiting.
	Debt, Grain int64
	// Slots is in order of expiry.
	Slots []Slot
	// Drip is a bucket's progress towards freeing its next unit, in units of 1/Per.
	Drip int64
}

// A Charge is one change to a counter, as an edge made it.
type Charge struct {
	Counter CounterID
	Limit   *Limit
	At      Time
	// Amount is use that counts until Expiry. If negative, it refunds use that had that expiry.
	Amount int64
	Expiry Time
	// Open is the change in what requests in flight hold.
	Open int64
	// Leased is the change in what the edge has spent of its lease for Term.
	Leased int64
	Term   Time
	// Whole marks Amount as one call, which is owed whole if it does not fit, and Limit as the rule now in force.
	Whole bool
}

// Adjustment returns a charge for use that no edge admitted, made at the given time. A negative amount gives back use
// that was charged then. It reaches the reconciler as an edge's charges do: in a batch of the log.
func Adjustment(id CounterID, l *Limit, cal *Calendar, at Time, amount int64) Charge {
	return Charge{Counter: id, Limit: l, At: at, Amount: amount, Expiry: l.expiry(at, cal)}
}

// Total returns all that counts against the limit, which may be more than it allows.
func (u *Use) Total() int64 { return u.Level + u.Open + u.Debt }

func (u *Use) clone() Use {
	c := *u
	c.Slots = slices.Clone(u.Slots)
	return c
}

// free returns the capacity that is not in use. It is negative when a lowered limit or a late cost left an excess.
func (u *Use) free(l *Limit) int64 {
	free := l.Capacity() - u.Level - u.Open
	if u.Debt > 0 {
		return min(free, 0)
	}
	return free
}

// advance moves the counter to now, if that is later.
func (u *Use) advance(l *Limit, now Time) {
	now = max(now, u.At)
	if l.Kind == Bucket {
		u.drain(l, now)
	} else {
		if u.Debt > 0 {
			u.repayUntil(l, now)
		}
		u.expire(now)
	}
	u.At = now
}

func (u *Use) expire(now Time) {
	n := 0
	for n < len(u.Slots) && u.Slots[n].Expiry <= now {
		u.Level -= u.Slots[n].Amount
		n++
	}
	if n > 0 {
		u.Slots = slices.Delete(u.Slots, 0, n)
	}
}

// apply makes a charge, whether or not it fits. One that arrives late counts for what is left of its time.
func (u *Use) apply(c *Charge) {
	l := c.Limit
	u.advance(l, c.At)
	u.Open = max(u.Open+c.Open, 0)
	switch {
	case c.Amount < 0:
		u.refund(l, c.Expiry, -c.Amount)
	case c.Amount == 0 || c.Expiry <= u.At && !l.carriesDebt():
	case l.Kind == Bucket:
		u.Level = min(u.Level+c.Amount, ceiling)
	case l.carriesDebt() && c.Amount > u.free(l):
		u.owe(l, c)
	case c.Expiry > u.At:
		u.insert(u.round(l, c.Expiry), c.Amount)
		if l.Lockout > 0 && u.Level >= l.Max {
			u.Slots = append(u.Slots[:0], Slot{u.At.Add(l.Lockout), u.Level})
		}
	}
}

func (u *Use) round(l *Limit, expiry Time) Time {
	if l.Kind == Sliding && len(u.Slots) >= exactSlots {
		return expiry.next(l.Per / exactSlots)
	}
	return expiry
}

func (u *Use) insert(expiry Time, amount int64) {
	if amount = min(amount, ceiling-u.Level); amount == 0 {
		return
	}
	u.Level += amount
	i := len(u.Slots)
	for i > 0 && u.Slots[i-1].Expiry > expiry {
		i--
	}
	switch {
	case i > 0 && u.Slots[i-1].Expiry == expiry:
		u.Slots[i-1].Amount += amount
	case i == len(u.Slots):
		u.Slots = append(u.Slots, Slot{expiry, amount})
	default:
		u.Slots = slices.Insert(u.Slots, i, Slot{expiry, amount})
	}
}

// refund takes back use that was charged with this expiry, debt first. It never takes back more than is there, so
// a refund that finds its charge expired, or overtakes it in the log, errs on the side of the limit.
func (u *Use) refund(l *Limit, expiry Time, amount int64) {
	forgiven := min(amount, u.Debt)
	u.Debt -= forgiven
	amount -= forgiven
	if expiry <= u.At {
		return
	}
	if l.Kind == Bucket {
		if u.Level -= amount; u.Level <= 0 {
			u.Level, u.Drip = 0, 0
		}
		return
	}
	latest := expiry
	if l.Kind == Sliding {
		latest = expiry.next(l.Per / exactSlots)
	}
	for i := range u.Slots {
		if s := &u.Slots[i]; expiry <= s.Expiry && s.Expiry <= latest {
			taken := min(amount, s.Amount)
			s.Amount -= taken
			u.Level -= taken
			amount -= taken
		}
	}
	u.Slots = slices.DeleteFunc(u.Slots, func(s Slot) bool { return s.Amount == 0 })
}

// freeAt returns the first instant at which need is free, and false if no amount of waiting frees it.
func (u *Use) freeAt(l *Limit, need int64) (Time, bool) {
	if u.Debt > 0 {
		repaid := u.clone()
		repaid.repayUntil(l, u.At.Add(century))
		if repaid.Debt > 0 {
			return u.At.Add(century), true
		}
		return repaid.freeAt(l, need)
	}
	excess := need - u.free(l)
	switch {
	case excess <= 0:
		return u.At, true
	case need > l.Capacity():
		return 0, false
	case excess <= u.Open:
		return u.At.Add(unknownWait), true
	case l.Kind == Bucket:
		return u.At.Add(l.drainTime(excess-u.Open, u.Drip)), true
	}
	excess -= u.Open
	for _, s := range u.Slots {
		if excess -= s.Amount; excess <= 0 {
			return s.Expiry, true
		}
	}
	return 0, false
}

// end returns when the counter will be as good as unused, if nothing more is charged.
func (u *Use) end(l *Limit) Time {
	switch {
	case u.Open > 0:
		return u.At.Add(century)
	case u.Debt > 0:
		t, _ := u.freeAt(l, l.Capacity())
		return t
	case l.Kind == Bucket && u.Level > 0:
		return u.At.Add(l.drainTime(u.Level, u.Drip))
	case len(u.Slots) > 0:
		return u.Slots[len(u.Slots)-1].Expiry
	}
	return u.At
}

// adopt prepares the counter for a change of rule. Use is kept, but for no longer than the new rule would keep use made
// now, which it keeps until expiry.
func (u *Use) adopt(old, l *Limit, now, expiry Time) {
	if l.expiresLike(old) {
		return
	}
	u.advance(old, now)
	expiry = max(expiry, u.At.Add(l.Lockout))
	for i := range u.Slots {
		u.Slots[i].Expiry = min(u.Slots[i].Expiry, expiry)
	}
	u.Drip = 0
}

// maxSkew is the largest difference between two clocks that is taken as skew rather than as a clock that was reset.
const maxSkew = 10 * time.Second

// rebase moves a rate limit's counter that comes from a clock far ahead back to now, or it would stand still until
// then. A quota stays where it is, so that no period is granted twice.
func (u *Use) rebase(l *Limit, now Time) {
	if ahead := u.At.Sub(now); ahead > maxSkew && !l.Kind.IsQuota() {
		u.shift(-ahead)
	}
}

func (u *Use) shift(d time.Duration) {
	u.At = u.At.Add(d)
	for i := range u.Slots {
		u.Slots[i].Expiry = u.Slots[i].Expiry.Add(d)
	}
}
