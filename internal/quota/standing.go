// Package quota says how accounts stand against their limits: by the reconciler's live counters, and by the ledger.
package quota

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A Standing is one counter of an account. Amounts are in the units that the policy is written in.
type Standing struct {
	Account, Plan string
	// Key is the newest key's id, if the limit counts by key. Keys that were rotated into each other share a Standing.
	Key   string
	Limit *policy.Limit
	// Max is the limit's capacity for this account: its number, its override, or what its bucket holds.
	Max decimal.Decimal
	// Period is a quota's current period.
	Period meter.Period

	// Credit is set for prepaid credits, which have neither Reset nor RunsOut.
	Credit *charges.Credit

	// Counted is false for a limit that counts by something else than account and key. The rest is then zero.
	Counted bool
	// Used may be more than Max.
	Used, Remaining decimal.Decimal
	// Share is Used as a part of Max, for sorting and showing. A limit of 0 is wholly used.
	Share float64
	// Reset is the end of a quota's period, or when the Remaining of another limit next rises. It is zero for such
	// a limit while nothing is in use.
	Reset time.Time
	// RunsOut is when a quota will be used up at its average pace so far, which is now if it is. It is zero if the
	// quota will last.
	RunsOut time.Time

	rules *charges.Rules
	claim meter.Claim
	// countsFrom is when the limit came to apply, if that is known to be within Period.
	countsFrom meter.Time
	since      time.Time // when the subject came to be, or first had usage
	// asked and answered bound the time at which the counter was read.
	asked, answered time.Time
}

// Reached reports whether Used is at least that share of Max, exactly.
func (s *Standing) Reached(share decimal.Decimal) bool {
	return s.Counted && s.Used.GreaterThanOrEqual(s.Max.Mul(share))
}

// Counter names the counter, if Counted. Keys that were rotated into each other have the same one.
func (s *Standing) Counter() meter.CounterID { return s.claim.Counter }

// Adjustment returns the charge that moves the counter by an amount, in the standing's period even if that has ended.
func (s *Standing) Adjustment(by decimal.Decimal, now time.Time) meter.Charge {
	at := min(meter.TimeOf(now), s.Period.End-1)
	return meter.Adjustment(s.claim.Counter, s.claim.Limit, s.claim.Calendar, at, by.Shift(s.Limit.Decimals()).IntPart())
}

// read takes the answer from the claim.
func (s *Standing) read(now time.Time) {
	cl := &s.claim
	s.asked, s.answered = now, time.Now()
	s.Used, s.Remaining = s.Limit.Quantity(cl.Used), s.Limit.Quantity(cl.Remaining)
	if s.Share = 1; cl.Limit.Capacity() > 0 {
		s.Share = float64(cl.Used) / float64(cl.Limit.Capacity())
	}
	if s.Credit != nil {
		return
	}
	if cl.Limit.Kind.IsQuota() {
		s.Reset = s.Period.End.Std()
		s.forecast()
	} else if cl.Used > 0 {
		s.Reset = cl.Reset.Std()
	}
}
