package quota

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// Ended returns how the holders' quotas stood at the end of each period that held at since and is over by now. No counter
// holds them any longer, so they are summed from the ledger, under the policy and the terms of today. It leaves out
// spend limits.
func (r *Reader) Ended(ctx context.Context, l *ledger.Ledger, holders []Holder, since, now time.Time) ([]Standing, error) {
	rules := r.book.RulesAt(time.Time{})
	if rules == nil {
		return nil, nil
	}
	var standings []Standing
	for _, h := range holders {
		standings = appendQuotas(standings, rules, h, since)
	}
	standings = slices.DeleteFunc(standings, func(s Standing) bool { return s.Period.End > meter.TimeOf(now) || s.Limit.Unit == policy.Spend })

	type source struct {
		limit  *policy.Limit
		period meter.Period
	}
	wanted := map[source]map[string][]*Standing{}
	for i := range standings {
		s := &standings[i]
		from := source{s.Limit, s.Period}
		if wanted[from] == nil {
			wanted[from] = map[string][]*Standing{}
		}
		wanted[from][s.Account] = append(wanted[from][s.Account], s)
	}
	for from, at := range wanted {
		for page := range billing.Pages(slices.Collect(maps.Keys(at))) {
			q := ledger.Query{
				Meter: from.limit.Counts(), Meters: rules.Meters, From: from.period.Start.Std(), To: from.period.End.Std(),
				Filters: map[string][]string{"account": page}, GroupBy: r.dimensions(rules, from.limit, page),
			}
			err := billing.EachAccount(ctx, l, q, func(id string, row ledger.Row) {
				for _, s := range at[id] {
					if r.counts(rules, s, row.Group) {
						s.Used = s.Used.Add(row.Value)
					}
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	for i := range standings {
		s := &standings[i]
		if s.Reset = s.Period.End.Std(); s.Used.LessThan(s.Max) {
			s.Remaining = s.Max.Sub(s.Used)
		}
	}
	return standings, nil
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
		key, _ := r.mirror.Key(id)
		if counter, _ := rules.Counter(l, rules.Caller(s.Account, key.Subject), nil); counter != s.Counter() {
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
