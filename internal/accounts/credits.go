package accounts

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirmeter/weir/pkg/policy"
)

// A TopUp adds to an account's prepaid credits.
type TopUp struct {
	// ID is the caller's name for it, such as a payment's. It is unique in its account.
	ID    string `json:"id"`
	Meter string `json:"meter"`
	// Amount is in whole units of the meter.
	Amount int64     `json:"amount"`
	At     time.Time `json:"-"`
	// Decimals are those of the counter of credits spent, which would start again under others.
	Decimals int32 `json:"decimals,omitempty"`
	// Sole names the account's plan, if that had neither a quota nor a charge for the meter. Buying credits there can
	// only mean that they are the limit. On another plan, or one that has lost its quota since, it means nothing.
	Sole string `json:"sole,omitempty"`
}

type topUpAdded struct {
	Account string `json:"account"`
	TopUp
}

// A Purse sums an account's top-ups for one meter.
type Purse struct {
	Meter string
	Added int64
	// First and Last are the oldest and the newest top-up.
	First, Last TopUp
	sole        []string
}

// PursesAt returns the account's purses as they were at t, or now if t is zero. A nil account has none.
func (a *Account) PursesAt(t time.Time) (purses []Purse) {
	if a == nil {
		return nil
	}
	for _, up := range a.TopUps {
		if !t.IsZero() && up.At.After(t) {
			break
		}
		i := slices.IndexFunc(purses, func(p Purse) bool { return p.Meter == up.Meter })
		if i < 0 {
			i, purses = len(purses), append(purses, Purse{Meter: up.Meter, First: up})
		}
		p := &purses[i]
		if p.Added, p.Last = p.Added+up.Amount, up; up.Sole != "" && !slices.Contains(p.sole, up.Sole) {
			p.sole = append(p.sole, up.Sole)
		}
	}
	return purses
}

// Spending says when a plan spends credits.
type Spending uint8

const (
	// Kept credits wait for another plan.
	Kept Spending = iota
	// AfterQuota credits pay for the requests that a quota refuses.
	AfterQuota
	// Alone credits pay for every request, and one that they cannot pay for is refused.
	Alone
	// BeforeBill credits pay for every request while they last, and the rest are billed.
	BeforeBill
)

// SpendingOn says when a plan spends the purse, whose limit is credit.
func (p Purse) SpendingOn(plan *policy.Plan, credit *policy.Limit) Spending {
	switch charge := plan.Charge(p.Meter); {
	case credit.Outside() && plan.Allots(p.Meter):
		return Kept
	case slices.ContainsFunc(plan.Limits, credit.Extends):
		return AfterQuota
	case slices.Contains(plan.Prepaid, p.Meter) || charge == nil && slices.Contains(p.sole, plan.Name):
		return Alone
	case charge != nil && charge.Included.IsZero():
		return BeforeBill
	}
	return Kept
}

// AddCredits stores a top-up, of which it reads ID, Meter and Amount. The same one again changes nothing, and another
// with its id fails with ErrConflict.
func (r *Registry) AddCredits(ctx context.Context, account string, up TopUp) (stored TopUp, created bool, err error) {
	switch {
	case up.ID == "" || len(up.ID) > MaxIDLength || !utf8.ValidString(up.ID) || strings.ContainsFunc(up.ID, unicode.IsControl):
		return TopUp{}, false, refuse(ErrInvalid, "a top-up needs an id of printable text, at most %d bytes", MaxIDLength)
	case up.Amount <= 0:
		return TopUp{}, false, refuse(ErrInvalid, "the amount is %d, and must be 1 or more", up.Amount)
	}
	s, err := r.commit(ctx, func(s *state, c *change) error {
		a, err := s.registered(account)
		if err != nil {
			return err
		}
		if old, ok := a.topUp(up.ID); ok {
			if old.Meter != up.Meter || old.Amount != up.Amount {
				return refuse(ErrConflict, "top-up %q already added %d %s: give this one another id", old.ID, old.Amount, old.Meter)
			}
			return nil
		}
		planned, err := a.planTopUp(up, s.policy.Load())
		created, c.TopUps = err == nil, []topUpAdded{{account, planned}}
		return err
	})
	if err != nil {
		return TopUp{}, false, err
	}
	stored, _ = s.account(account).topUp(up.ID)
	return stored, created, nil
}

func (a *Account) topUp(id string) (TopUp, bool) {
	if i := slices.IndexFunc(a.TopUps, func(up TopUp) bool { return up.ID == id }); i >= 0 {
		return a.TopUps[i], true
	}
	return TopUp{}, false
}

func (a *Account) planTopUp(up TopUp, rules *policy.Policy) (TopUp, error) {
	if rules == nil || rules.Plans[a.Plan] == nil {
		return up, refuse(ErrConflict, "the policy has no plan %q: move the account to another first", a.Plan)
	}
	plan, credit := rules.Plans[a.Plan], rules.Credit(up.Meter)
	if credit == nil {
		return up, refuse(ErrInvalid, "there are no credits for %.64q: %s", up.Meter, policy.CreditMeters)
	}
	up.Decimals, up.Sole = credit.Decimals(), ""
	purse, purses := Purse{Meter: up.Meter}, a.PursesAt(time.Time{})
	if i := slices.IndexFunc(purses, func(p Purse) bool { return p.Meter == up.Meter }); i >= 0 {
		purse.Added = purses[i].Added
	} else if len(purses) == policy.MaxPrepaid {
		return up, refuse(ErrInvalid, "an account may hold credits for %d meters at most", policy.MaxPrepaid)
	}
	if up.Amount > credit.Most()-purse.Added {
		return up, refuse(ErrInvalid, "an account's top-ups of %s may add up to %d, and this one has %d already", up.Meter, credit.Most(), purse.Added)
	}
	if purse.SpendingOn(plan, credit) != Kept {
		return up, nil
	}
	if credit.Outside() && plan.Allots(up.Meter) {
		return up, refuse(ErrConflict, "meter %q reads outside events, so credits can pay for it only on a plan with no quota or charge for it", up.Meter)
	}
	if charge := plan.Charge(up.Meter); charge != nil {
		return up, refuse(ErrConflict, "plan %q includes %s %s and has no quota on it, so credits would pay for what is free: "+
			"give it a monthly quota for credits to follow", plan.Name, charge.Included, up.Meter)
	}
	up.Sole = plan.Name
	return up, nil
}

// checkCreditsKept refuses a policy under which credits that are spent could be spent again.
func (s *state) checkCreditsKept(next *policy.Policy) error {
	if old := s.policy.Load(); old != nil && sameDecimals(old, next) { // The old one passed this check.
		return nil
	}
	for a := range s.allAccounts() {
		for _, p := range a.PursesAt(time.Time{}) {
			if l := next.Credit(p.Meter); l != nil && l.Decimals() != p.First.Decimals {
				return refuse(ErrConflict, "account %q has credits for meter %q, so its decimals must stay %d", a.ID, p.Meter, p.First.Decimals)
			}
		}
	}
	return nil
}

func sameDecimals(old, next *policy.Policy) bool {
	for name := range next.Meters {
		if was, is := old.Credit(name), next.Credit(name); is != nil && (was == nil || was.Decimals() != is.Decimals()) {
			return false
		}
	}
	return true
}
