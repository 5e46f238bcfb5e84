package replay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A Bill compares what the range's usage costs.
type Bill struct {
	Account   string `json:"account,omitempty" doc:"Absent in a total."`
	Currency  string `json:"currency"`
	Billed    string `json:"billed" doc:"Under the policy of the time."`
	WouldBill string `json:"would_bill" doc:"Under the proposed policy, for the requests that it would admit."`
	Change    string `json:"change"`
}

// A billKey is one billing period of one account.
type billKey struct {
	account string
	period  meter.Period
}

// A bill is the usage of one period, as it was and as it would have been.
type bill struct {
	plan               string // the last that a request carried
	recorded, replayed usage
}

// A usage holds quantities by meter, less what credits paid for.
type usage struct {
	quantities map[string]decimal.Decimal
	members    map[events.Field]bool // of unique meters, by the meter's name
}

// add returns how many values it has newly come to hold.
func (u *usage) add(e *ledger.Event, meters map[string]*policy.Meter) (grown int) {
	if u.quantities == nil {
		u.quantities, u.members = map[string]decimal.Decimal{}, map[events.Field]bool{}
	}
	sum := func(name string, n decimal.Decimal) {
		if !charges.Prepaid(e.Limit, name) {
			u.quantities[name] = u.quantities[name].Add(n)
		}
	}
	one := decimal.NewFromInt(1)
	if e.Type == policy.RequestEvent {
		if e.Outcome == events.Refused {
			sum(policy.MeterRefused, one)
			return 0
		}
		if !e.Billed {
			return 0
		}
		if e.Outcome == events.Admitted {
			sum(policy.MeterRequests, one)
		}
		sum(policy.MeterCU, decimal.NewFromInt(e.CU))
	}
	for name, m := range meters {
		value, ok := m.Value(e.Type, e.Fields)
		before, seen := u.quantities[name]
		switch {
		case m.Aggregate == policy.Unique:
			i := slices.IndexFunc(e.Fields, func(f events.Field) bool { return f.Name == m.Field && f.Value != "" })
			if i < 0 || !m.Matches(e.Type, e.Fields) {
				continue
			}
			if member := (events.Field{Name: name, Value: e.Fields[i].Value}); !u.members[member] {
				u.members[member], grown = true, grown+1
				sum(name, one)
			}
		case !ok || m.Aggregate == policy.Count && e.Outcome == events.Continued:
		case m.Aggregate == policy.Sum || m.Aggregate == policy.Count:
			sum(name, value)
		case m.Aggregate == policy.Latest || !seen || value.GreaterThan(before):
			u.quantities[name] = value
		}
	}
	return grown
}

func (r *run) calendar(account string) *meter.Calendar {
	if a := r.Mirror.Account(account); a != nil {
		return a.Calendar
	}
	return nil
}

func (r *run) billOf(account string, at meter.Time) *bill {
	key := billKey{account, r.calendar(account).Period(meter.Month, at)}
	if r.bills[key] == nil {
		r.bills[key] = new(bill)
		r.billed++
	}
	return r.bills[key]
}

// bill adds an event of the range to its period's usage.
func (r *run) bill(recorded, replayed *ledger.Event) {
	then := r.book.RulesAt(time.Unix(0, recorded.Time))
	if recorded.Account == "" || recorded.Voided || then == nil {
		return
	}
	b := r.billOf(recorded.Account, meter.Time(recorded.Time))
	b.plan = cmp.Or(recorded.Plan, b.plan)
	r.billed += b.recorded.add(recorded, then.Meters)
	if route := r.rules.Route(replayed.Route); route == nil || !route.Exempt {
		r.billed += b.replayed.add(replayed, r.rules.Meters)
	}
}

// priceBills prices each period that the range touches as a whole one, under the plan that its account had at the end.
// It returns the bills that change, the largest change first, and the totals of all.
func (r *run) priceBills() (changed, totals []Bill) {
	from, to := meter.TimeOf(r.From), meter.TimeOf(r.To)
	for _, a := range r.Mirror.Accounts() { // A base fee needs no traffic.
		for at := max(from, meter.TimeOf(a.History[0].Since)); at < min(to, meter.TimeOf(time.Now())); at = a.Calendar.Period(meter.Month, at).End {
			r.billOf(a.ID, at)
		}
	}
	type payer struct{ account, currency string }
	sums := map[payer][2]decimal.Decimal{}
	for key, b := range r.bills {
		last := (min(key.period.End, to) - 1).Std()
		then, plan, fallback := r.book.RulesAt(last), b.plan, ""
		if a := r.Mirror.Account(key.account); a != nil {
			plan, fallback = a.TermsAt(last).Plan, a.Plan
		}
		if then == nil {
			continue
		}
		before, after := then.Plans[plan], cmp.Or(r.rules.Plans[plan], r.rules.Plans[fallback])
		for side, lines := range [][]billing.Line{billing.Price(before, b.recorded.quantities), billing.Price(after, b.replayed.quantities)} {
			r.doubts.add(side == 1 && lines != nil && (key.period.Start < from || key.period.End > to), partPeriod, "")
			for currency, amount := range billing.Sum(lines, nil) {
				for _, p := range []payer{{key.account, currency}, {"", currency}} {
					sum := sums[p]
					sum[side] = sum[side].Add(amount)
					sums[p] = sum
				}
			}
		}
	}
	change := func(p payer) decimal.Decimal { return sums[p][1].Sub(sums[p][0]) }
	changed, totals = []Bill{}, []Bill{}
	for _, p := range slices.SortedFunc(maps.Keys(sums), func(a, b payer) int {
		return cmp.Or(cmp.Compare(a.currency, b.currency), change(b).Abs().Cmp(change(a).Abs()), cmp.Compare(a.account, b.account))
	}) {
		places := -change(p).Exponent()
		b := Bill{p.account, p.currency, sums[p][0].StringFixed(places), sums[p][1].StringFixed(places), change(p).StringFixed(places)}
		if p.account == "" {
			totals = append(totals, b)
		} else if !change(p).IsZero() {
			changed = append(changed, b)
		}
	}
	return changed, totals
}
