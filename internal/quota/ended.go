package quota

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// Ended returns how the holders' quotas stood at the end of each period that held at since and is over by now, which is
// less than a day later. No counter holds them any longer, so they are summed from the ledger, under the policy and the
// terms of that end.
func (r *Reader) Ended(ctx context.Context, books *billing.Books, holders []Holder, since, now time.Time) ([]Standing, error) {
	var standings []Standing
	for _, h := range holders {
		last := (h.Calendar.Period(meter.Day, meter.TimeOf(since)).End - 1).Std() // A month ends with a day.
		if rules := r.book.RulesAt(last); rules != nil {
			then := &accounts.Account{ID: h.ID, Terms: h.TermsAt(last), History: h.History, Calendar: h.Calendar}
			standings = appendQuotas(standings, rules, Holder{then, h.Keys}, since)
		}
	}
	standings = slices.DeleteFunc(standings, func(s Standing) bool { return s.Period.End > meter.TimeOf(now) })
	var used, spent []*Standing
	for i := range standings {
		if s := &standings[i]; s.Limit.Unit == policy.Spend {
			spent = append(spent, s)
		} else {
			used = append(used, s)
		}
	}
	r.findStarts(used)
	if err := r.sumUse(ctx, books.Ledger, used); err != nil {
		return nil, err
	}
	if err := sumCharges(ctx, *books, spent, since); err != nil {
		return nil, err
	}
	for i := range standings {
		s := &standings[i]
		if s.Reset = s.Period.End.Std(); s.Used.LessThan(s.Max) {
			s.Remaining = s.Max.Sub(s.Used)
		}
	}
	return standings, nil
}

// findStarts notes when each limit last came to apply to its account, since its counter has no use from before then.
func (r *Reader) findStarts(standings []*Standing) {
	versions := r.mirror.Policies()
	for i, v := range versions { // Each is compiled once.
		var rules *charges.Rules
		from, to := meter.TimeOf(v.Since), meter.Time(math.MaxInt64)
		if i == 0 {
			from = 0
		}
		if i+1 < len(versions) {
			to = meter.TimeOf(versions[i+1].Since)
		}
		for _, s := range standings {
			if to <= s.Period.Start || from >= s.Period.End {
				continue
			}
			if rules == nil {
				if rules = r.book.RulesAt(v.Since); rules == nil {
					break
				}
			}
			s.countsFrom = max(s.countsFrom, r.lackedUntil(s, rules, max(from, s.Period.Start), min(to, s.Period.End)))
		}
	}
}

// lackedUntil returns the end of the last stretch of [from, to) in which the account's plan lacked the limit, or 0.
func (r *Reader) lackedUntil(s *Standing, rules *charges.Rules, from, to meter.Time) meter.Time {
	history := []accounts.Version{{Terms: accounts.Terms{Plan: s.Plan}}}
	if a := r.mirror.Account(s.Account); a != nil {
		history = a.History
	}
	same := func(l *policy.Limit) bool {
		return l.Name == s.Limit.Name && l.Rule.Kind == s.Limit.Rule.Kind && l.Counts() == s.Limit.Counts()
	}
	for i, v := range slices.Backward(history) {
		if i > 0 && meter.TimeOf(v.Since) >= to {
			continue
		}
		if !slices.ContainsFunc(limitsOf(rules, v.Plan), same) {
			return to
		}
		if to = meter.TimeOf(v.Since); to <= from {
			break
		}
	}
	return 0
}

func (r *Reader) sumUse(ctx context.Context, l *ledger.Ledger, standings []*Standing) error {
	for from, at := range bySource(standings) {
		for page := range billing.Pages(slices.Collect(maps.Keys(at))) {
			q := from.query(page)
			q.GroupBy = r.dimensions(from.rules, from.limit, page)
			err := billing.EachAccount(ctx, l, q, func(id string, row ledger.Row) {
				for _, s := range at[id] {
					if r.counts(from.rules, s, row.Group) {
						s.Used = s.Used.Add(row.Value)
					}
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sumCharges reads spend limits from the statements of the periods that held at a time.
func sumCharges(ctx context.Context, books billing.Books, standings []*Standing, at time.Time) error {
	if len(standings) == 0 {
		return nil
	}
	byAccount := map[string][]*Standing{}
	for _, s := range standings {
		byAccount[s.Account] = append(byAccount[s.Account], s)
	}
	books.Now = func() time.Time { return at }
	for statement, err := range books.Statements(ctx, billing.Selection{Accounts: slices.Collect(maps.Keys(byAccount))}) {
		if err != nil {
			return err
		}
		for _, s := range byAccount[statement.Account] {
			s.Used = statement.Charges()[s.rules.Plans[s.Plan].Price.Currency]
		}
	}
	return nil
}

// dimensions returns as few as tell what a limit counted, since a meter of the policy has them only in raw events.
func (r *Reader) dimensions(rules *charges.Rules, l *policy.Limit, ids []string) (names []string) {
	if m := rules.Meters[l.Meter]; m != nil && m.Event != policy.RequestEvent {
		return nil
	}
	for name, needed := range map[string]bool{
		"key": l.CountsBy(policy.Key), "route": slices.Contains(rules.RouteLimits, l), "status": l.Unit == policy.Requests,
		"limit": slices.ContainsFunc(ids, func(id string) bool { return len(r.mirror.Account(id).PursesAt(time.Time{})) > 0 }),
	} {
		if needed {
			names = append(names, name)
		}
	}
	return names
}

// counts reports whether the usage of a group went on a standing's counter.
func (r *Reader) counts(rules *charges.Rules, s *Standing, group map[string]string) bool {
	l := s.Limit
	if id, ok := group["key"]; ok {
		if counter, _ := rules.Counter(l, r.book.Caller(rules, &events.Event{Account: s.Account, KeyID: id}), nil); counter != s.Counter() {
			return false
		}
	}
	if route, ok := group["route"]; ok {
		if !slices.Contains(rules.AppendLimits(nil, route, ""), l) {
			return false
		}
	} else if charges.Prepaid(group["limit"], l.Counts()) && !l.Rule.Deferred {
		return false
	}
	status, _ := strconv.Atoi(group["status"])
	if l.Rule.Deferred {
		return l.Count.Has(status)
	}
	return status == 0 || !rules.Unbilled.Has(status)
}
