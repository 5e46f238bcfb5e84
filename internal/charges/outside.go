package charges

import (
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An Outside is an event that no edge made.
type Outside struct {
	Account, Type string
	Time          time.Time
	Fields        []events.Field
	// Received is when the event was kept, which says under what policy and plan limits counted it. Zero means now.
	Received time.Time
}

// AppendOutside appends what an outside event adds to counters. The account is nil if it is not registered. Only its
// application knows its plan then, so it is charged on the limits of every plan.
func (r *Rules) AppendOutside(dst []meter.Charge, e *Outside, account *accounts.Account) []meter.Charge {
	return r.appendOutsideLimits(r.appendOutsideCredits(dst, e, account), e, account)
}

func (r *Rules) appendOutsideLimits(dst []meter.Charge, e *Outside, account *accounts.Account) []meter.Charge {
	var terms accounts.Terms
	var calendar *meter.Calendar
	limits := r.Limits
	if account != nil {
		if terms, calendar = account.Terms, account.Calendar; !e.Received.IsZero() {
			terms = account.TermsAt(e.Received)
		}
		limits = r.AppendLimits(append(make([]*policy.Limit, 0, 32), r.RouteLimits...), "", terms.Plan)
	}
	first := len(dst)
	for _, l := range limits {
		if l.Unit != policy.Metered || e.Type == policy.RequestEvent {
			continue
		}
		amount := l.Reported(e.Type, e.Fields)
		if amount == 0 {
			continue
		}
		id, ok := r.Counter(l, r.Caller(e.Account, ""), nil)
		if ok && !slices.ContainsFunc(dst[first:], func(c meter.Charge) bool { return c.Counter == id }) {
			dst = append(dst, meter.Adjustment(id, r.Rule(l, terms.Overrides), calendar, meter.TimeOf(e.Time), amount))
		}
	}
	return dst
}
