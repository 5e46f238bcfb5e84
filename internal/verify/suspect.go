package verify

import (
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/quota"
)

// A suspect is a counter that has differed in every round so far.
type suspect struct {
	quota.Standing // as first read
	moved          bool
	// recount is the latest, and shortfall the least that the rounds have shown.
	recount, shortfall decimal.Decimal
}

// observe takes a recount and the live values around it. It reports whether the counter is still suspect.
//
// A charge reaches the log no later than its event, so a counter that stays below the recount is too low, however busy.
// One above it may hold any number of requests in flight. After they have ended, it is too high by all the difference
// if it stood still, and otherwise by what its first reading had above the most that the events allow.
func (s *suspect) observe(before decimal.Decimal, recount quota.Count, after decimal.Decimal) bool {
	s.moved = s.moved || !before.Equal(s.Used) || !after.Equal(s.Used)
	lack := recount.Left.Sub(decimal.Max(before, after))
	if lack.IsNegative() && s.moved {
		lack = decimal.Min(recount.Most.Sub(s.Used), decimal.Zero)
	}
	if lack.IsZero() || lack.Sign() == -s.shortfall.Sign() {
		return false
	}
	if s.shortfall.IsPositive() {
		lack = decimal.Min(s.shortfall, lack)
	}
	s.recount, s.shortfall = recount.Left, lack
	return true
}

// expected names what gives a difference like this one with no fault.
func (c Checker) expected(s *suspect) string {
	policies, history := c.Mirror.Policies(), c.Mirror.Account(s.Account).History
	start := s.Period.Start.Std()
	changed := len(policies) > 1 && policies[len(policies)-1].Since.After(start) || len(history) > 1 && history[len(history)-1].Since.After(start)
	const (
		killed = "a killed edge lost its last events, or a request is still open"
		added  = "the limit or the plan changed in this period, under requests that edges decided by the old one"
	)
	switch high := s.shortfall.IsNegative(); {
	case high && changed:
		return killed + ", or " + added
	case high:
		return killed
	case changed:
		return added
	}
	return ""
}
