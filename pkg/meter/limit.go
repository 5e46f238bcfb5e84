package meter

import (
	"math"
	"time"
)

// Time is an instant in Unix nanoseconds.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Add returns t+d, stopping at the largest Time.
func (t Time) Add(d time.Duration) Time {
	if sum := t + Time(d); d <= 0 || sum > t {
		return sum
	}
	return math.MaxInt64
}

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Std returns t as a time.Time in UTC.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)).UTC() }

// next returns the first multiple of step after t.
func (t Time) next(step time.Duration) Time { return t - t%Time(step) + Time(step) }

// MaxAmount bounds every limit and cost, so that sums of them fit an int64.
const MaxAmount = 1_000_000_000_000_000

// Kind says how a limit frees its capacity.
type Kind uint8

const (
	// Sliding frees each admission Per after it.
	Sliding Kind = iota
	// Fixed frees everything at each multiple of Per on the clock.
	Fixed
	// Bucket holds Burst and frees Max every Per, evenly.
	Bucket
	// Day is a quota for one day of a [Calendar].
	Day
	// Month is a quota for one month of a [Calendar].
	Month
	// Concurrent frees each admission when it is settled.
	Concurrent
	// Lifetime is a quota that is never renewed, such as prepaid credit.
	Lifetime
)

// IsQuota reports whether the limit runs on the periods of a [Calendar].
func (k Kind) IsQuota() bool { return k == Day || k == Month || k == Lifetime }

// IsRate reports whether the limit runs on Per.
func (k Kind) IsRate() bool { return k <= Bucket }

// A Limit is the rule that a counter is held to. The counter is separate, so its use survives a change of rule.
// A Limit must not change once it has been used; any number of counters may share one.
type Limit struct {
	Kind Kind
	// Max is the amount allowed per window or period, from 0 to MaxAmount.
	Max int64
	// Per is the window of a rate limit, at least a millisecond.
	Per time.Duration
	// Burst is what a Bucket holds. Zero means Max.
	Burst int64
	// Lockout, if set, is how long the limit refuses once it is reached. The counter then starts afresh.
	Lockout time.Duration
	// Dearest is the most that one call is expected to cost. Every edge hears of a counter with less than this left.
	Dearest int64
	// Deferred makes an admission only hold a place: what counts is the amount given to [Edge.Settle].
	Deferred bool
	// Afterwards says that use is reported later, to [Edge.Settle] or as an [Adjustment]. A request that costs nothing
	// now is then refused once nothing is left.
	Afterwards bool
	// Strict makes the edges of a fleet spend leases, so that together they never exceed the limit.
	Strict bool
	// Shadow makes the limit mark what it would refuse, and refuse nothing. It is never strict.
	Shadow bool
}

// Valid reports whether the limit is within the bounds that its fields state.
func (l *Limit) Valid() bool {
	return l.Kind <= Lifetime && (!l.Kind.IsRate() || l.Per >= time.Millisecond) && l.Per <= century &&
		l.Lockout <= century && min(l.Max, l.Burst, int64(l.Per), int64(l.Lockout)) >= 0 && max(l.Max, l.Burst) <= MaxAmount
}

// Capacity returns the most that can be in use at once.
func (l *Limit) Capacity() int64 {
	if l.Kind == Bucket && l.Burst > 0 && l.Max > 0 {
		return l.Burst
	}
	return l.Max
}

// holdsPlace reports whether an admission stays open until it is settled.
func (l *Limit) holdsPlace() bool { return l.Deferred || l.Kind == Concurrent }

// leased reports whether a fleet spends the limit through leases.
func (l *Limit) leased() bool { return l.Strict && !l.Shadow }

// carriesDebt reports whether use beyond the limit takes the capacity of later windows.
// A quota starts each period fresh, and so does a counter after its lockout.
func (l *Limit) carriesDebt() bool { return l.Kind <= Fixed && l.Lockout == 0 && l.Max > 0 }

// room returns the free capacity that a call needs. One that costs more than a whole rate limit needs it empty.
func (l *Limit) room(cost int64) int64 {
	if whole := l.Capacity(); cost > whole && whole > 0 && l.Kind.IsRate() {
		return whole
	}
	if l.Afterwards {
		return max(cost, 1)
	}
	return cost
}

// expiry returns when use made at t stops counting. Only a quota reads the calendar.
func (l *Limit) expiry(t Time, cal *Calendar) Time {
	switch l.Kind {
	case Sliding:
		return t.Add(l.Per)
	case Fixed:
		return t.next(l.Per)
	case Bucket:
		return t.Add(l.drainTime(l.Capacity(), 0))
	case Day, Month, Lifetime:
		return cal.Period(l.Kind, t).End
	default:
		return t
	}
}

// expiresLike reports whether two rules keep use for equally long.
func (l *Limit) expiresLike(other *Limit) bool {
	return l.Kind == other.Kind && l.Per == other.Per && l.Lockout == other.Lockout
}

// Limits holds one copy of each distinct limit, so that counters which arrive as values can share it.
type Limits map[Limit]*Limit

// Intern returns the shared copy of l.
func (m Limits) Intern(l Limit) *Limit {
	shared := m[l]
	if shared == nil {
		shared = new(l)
		m[l] = shared
	}
	return shared
}
