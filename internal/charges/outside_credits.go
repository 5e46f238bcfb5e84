package charges

import (
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An outside event cannot say what paid for it, so its time does: credits pay for those dated while the account's plan
// always spends them. A charge prices events by their time too, so none is both prepaid and billed.
//
// Senders often date events to the second. So a registration or a top-up counts from the start of its second.

// OutsidePrepaid names the meters whose outside events at t the account's credits pay for, under the policy of that time.
func OutsidePrepaid(p *policy.Policy, a *accounts.Account, t time.Time) (meters []string) {
	for _, purse := range outsidePurses(p, a, t, endOfSecond(t)) {
		meters = append(meters, purse.Meter)
	}
	return meters
}

// OutsidePrepaidChanges returns, in no order, the instants at which OutsidePrepaid can change under one policy.
func OutsidePrepaidChanges(a *accounts.Account) []time.Time {
	changes := []time.Time{a.History[0].Since.Truncate(time.Second)}
	for _, v := range a.History[1:] {
		changes = append(changes, v.Since)
	}
	seen := map[[2]string]bool{}
	for _, up := range a.TopUps {
		if kind := [2]string{up.Meter, up.Sole}; !seen[kind] {
			seen[kind], changes = true, append(changes, up.At.Truncate(time.Second))
		}
	}
	return changes
}

func endOfSecond(t time.Time) time.Time { return t.Truncate(time.Second).Add(time.Second - 1) }

// outsidePurses returns the purses that pay for outside events at t, by the registration and the top-ups up to known.
func outsidePurses(p *policy.Policy, a *accounts.Account, t, known time.Time) []accounts.Purse {
	if a == nil || a.History[0].Since.After(known) {
		return nil
	}
	plan := p.Plans[a.TermsAt(t).Plan]
	if plan == nil {
		return nil
	}
	return slices.DeleteFunc(withPrepaid(plan, a.PursesAt(known)), func(purse accounts.Purse) bool {
		l := p.Credit(purse.Meter)
		return l == nil || !l.Outside() || purse.SpendingOn(plan, l) != accounts.Alone
	})
}

// notAfterReceipt keeps an event's charges from depending on what changed after they were made.
func (e *Outside) notAfterReceipt(t time.Time) time.Time {
	if !e.Received.IsZero() && e.Received.Before(t) {
		return e.Received
	}
	return t
}

// appendOutsideCredits appends what an outside event takes of credits. r are the rules of the event's time.
func (r *Rules) appendOutsideCredits(dst []meter.Charge, e *Outside, a *accounts.Account) []meter.Charge {
	for _, purse := range outsidePurses(r.Policy, a, e.notAfterReceipt(e.Time), e.notAfterReceipt(endOfSecond(e.Time))) {
		l := r.Credit(purse.Meter)
		if amount := l.Reported(e.Type, e.Fields); amount != 0 {
			id, _ := r.Counter(l, r.Caller(e.Account, ""), nil)
			dst = append(dst, meter.Adjustment(id, r.override(l, purse.Added), nil, meter.TimeOf(e.Time), amount))
		}
	}
	return dst
}
