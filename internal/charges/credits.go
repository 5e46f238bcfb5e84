package charges

import (
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// paidPrefix starts the Limit of an admitted request's event when credits paid for it. The meters follow, with commas.
const paidPrefix = "prepaid:"

// Prepaid reports whether an event with that Limit was paid for with credits for a meter.
func Prepaid(limit, meterName string) bool {
	meters, ok := strings.CutPrefix(limit, paidPrefix)
	return ok && slices.Contains(strings.Split(meters, ","), meterName)
}

// A Credit is an account's credits for one meter. They are one counter that is never renewed, held to the sum of the
// top-ups, so nothing has to be carried from one period to the next.
type Credit struct {
	accounts.Purse
	Spending accounts.Spending
	Limit    *policy.Limit
	Rule     *meter.Limit
	Counter  meter.CounterID

	plan *policy.Plan
	paid string
}

// Credits are all that one caller has.
type Credits []Credit

// CreditsOf returns a caller's credits on a plan: those of its purses, and none for each other meter that is prepaid.
func (r *Rules) CreditsOf(planName string, who Caller, purses []accounts.Purse) (credits Credits) {
	plan := r.Plans[planName]
	if plan == nil {
		return nil
	}
	for _, p := range withPrepaid(plan, purses) {
		if l := r.Credit(p.Meter); l != nil {
			id, _ := r.Counter(l, who, nil)
			credits = append(credits, Credit{p, p.SpendingOn(plan, l), l, r.override(l, p.Added), id, plan, paidPrefix + p.Meter})
		}
	}
	return credits
}

// withPrepaid adds an empty purse for each prepaid meter of the plan that has none.
func withPrepaid(plan *policy.Plan, purses []accounts.Purse) []accounts.Purse {
	for _, name := range plan.Prepaid {
		if !slices.ContainsFunc(purses, func(p accounts.Purse) bool { return p.Meter == name }) {
			purses = append(slices.Clip(purses), accounts.Purse{Meter: name})
		}
	}
	return purses
}

func (c *Credit) extends(l *policy.Limit) bool {
	return c.Limit.Extends(l) && slices.Contains(c.plan.Limits, l)
}

// Extend reports whether some of the credits take over from l.
func (cs Credits) Extend(l *policy.Limit) bool {
	return slices.ContainsFunc(cs, func(c Credit) bool { return c.extends(l) })
}

// A Payment is one request of a caller with credits.
type Payment struct {
	// Claims, on Limits, are the request's. Admit leaves those that were decided.
	Claims []meter.Claim
	Limits []*policy.Limit
}

// Admit decides a request with admit, more than once if a quota refuses and credits can pay instead. A request is paid
// whole by one or the other. It returns the Limit for the event of a request that is admitted.
func (p *Payment) Admit(credits Credits, cost policy.Cost, admit func([]meter.Claim) meter.Decision) (d meter.Decision, paid string) {
	var spent [2 * policy.MaxPrepaid]struct {
		quota *policy.Limit
		claim meter.Claim
	}
	for i := range credits {
		if c := &credits[i]; c.Spending == accounts.Alone || c.Spending == accounts.BeforeBill {
			p.Claims, p.Limits = append(p.Claims, c.claim(cost)), append(p.Limits, c.Limit)
		}
	}
	for again := true; again; {
		if d, again = admit(p.Claims), false; d.Verdict == meter.Admitted {
			break
		}
		for i := range credits {
			switch c, at := &credits[i], slices.Index(p.Limits, credits[i].Limit); {
			// Credits that cannot be checked must not hold up a customer who can be billed.
			case c.Spending == accounts.BeforeBill && at >= 0 && (p.Claims[at].Refused || d.Verdict == meter.Unavailable):
				p.drop(at)
				again = true
			case c.Spending == accounts.AfterQuota && at < 0 && d.Verdict == meter.Refused:
				if spent[i].quota, spent[i].claim = p.replace(c, cost); spent[i].quota != nil {
					again = true
				}
			}
		}
	}
	for i := range credits {
		switch c, at := &credits[i], slices.Index(p.Limits, credits[i].Limit); {
		case at < 0:
		case p.Claims[at].Refused && spent[i].quota != nil: // The quota comes back, so its wait is the true one.
			p.Claims[at], p.Limits[at] = spent[i].claim, spent[i].quota
		case c.Limit.Outside():
		case paid == "":
			paid = c.paid
		default:
			paid += "," + c.Meter
		}
	}
	return d, paid
}

func (c *Credit) claim(cost policy.Cost) meter.Claim {
	return meter.Claim{Limit: c.Rule, Counter: c.Counter, Cost: c.Limit.Amount(cost)}
}

func (p *Payment) drop(i int) {
	p.Claims, p.Limits = slices.Delete(p.Claims, i, i+1), slices.Delete(p.Limits, i, i+1)
}

// replace puts a claim on credits in place of those on the quotas that they extend, if any of these refused. It returns
// the one with the longest wait.
func (p *Payment) replace(c *Credit, cost policy.Cost) (quota *policy.Limit, refused meter.Claim) {
	for i, l := range p.Limits {
		if cl := &p.Claims[i]; cl.Refused && cl.Reset > refused.Reset && c.extends(l) {
			quota, refused = l, *cl
		}
	}
	if quota == nil {
		return nil, refused
	}
	first := slices.IndexFunc(p.Limits, c.extends)
	p.Claims[first], p.Limits[first] = c.claim(cost), c.Limit
	for i := len(p.Limits) - 1; i > first; i-- {
		if c.extends(p.Limits[i]) {
			p.drop(i)
		}
	}
	return quota, refused
}
