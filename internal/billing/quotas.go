package billing

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An EndedQuota is how much of a monthly quota an account used in a period that is over.
type EndedQuota struct {
	Account, Plan, Limit string
	Period               Period
	Max, Used            decimal.Decimal
}

// EndedQuotas yields, from the ledger, the monthly quotas by account of the plan that each registered account had at
// the end of its period. No counter holds them any longer.
func (b *Books) EndedQuotas(ctx context.Context, s Selection) iter.Seq2[EndedQuota, error] {
	return selected(ctx, b, s, false, func(v *view, slots []slot) (quotas []EndedQuota, err error) {
		type source struct {
			Reading
			// unbilled is set for requests, of which a quota counts only the billed ones.
			unbilled policy.StatusSet
		}
		wanted := map[source]map[string][]int{}
		for _, s := range slots {
			if s.period.End.After(v.now) || !s.registeredBy(s.period.End) {
				continue
			}
			last, history := s.period.End.Add(-1), v.Account(s.id).History
			terms := history[inForce(history, last, func(v accounts.Version) time.Time { return v.Since })]
			rules := v.Policies[inForce(v.Policies, last, policySince)]
			if rules.Plans[terms.Plan] == nil {
				continue
			}
			for _, l := range rules.Plans[terms.Plan].Limits {
				name := map[policy.Unit]string{policy.Requests: ledger.Requests, policy.CU: ledger.CU, policy.Metered: l.Meter}[l.Unit]
				if name == "" || l.Rule.Kind != meter.Month || l.Rule.Deferred || len(l.By) != 1 || !l.CountsBy(policy.Account) {
					continue
				}
				rule, from := l.Rule, source{Reading: newReading(name, rules.Meters[name], s.period.Start, s.period.End)}
				if n, ok := terms.Overrides[l.Name]; ok {
					rule = l.Override(n)
				}
				if l.Unit == policy.Requests {
					from.unbilled = rules.Unbilled
				}
				if wanted[from] == nil {
					wanted[from] = map[string][]int{}
				}
				wanted[from][s.id] = append(wanted[from][s.id], len(quotas))
				quotas = append(quotas, EndedQuota{Account: s.id, Plan: terms.Plan, Limit: l.Name, Period: s.period, Max: l.Quantity(rule.Max)})
			}
		}
		for from, at := range wanted {
			q := from.of(slices.Collect(maps.Keys(at)))
			if from.Meter == ledger.Requests {
				q.GroupBy = []string{"status"}
			}
			err := EachAccount(ctx, v.ledger, q, func(id string, r ledger.Row) {
				if status, _ := strconv.Atoi(r.Group["status"]); !from.unbilled.Has(status) {
					for _, i := range at[id] {
						quotas[i].Used = quotas[i].Used.Add(r.Value)
					}
				}
			})
			if err != nil {
				return nil, err
			}
		}
		return quotas, nil
	})
}
