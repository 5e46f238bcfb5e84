package billing

import (
	"context"
	"iter"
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
		var readings []Reading // of each quota
		used := tally{}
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
				rule, r := l.Rule, newReading(name, rules.Meters[name], s.period.Start, s.period.End)
				if n, ok := terms.Overrides[l.Name]; ok {
					rule = l.Override(n)
				}
				used.want(r, s.id)
				readings = append(readings, r)
				quotas = append(quotas, EndedQuota{Account: s.id, Plan: terms.Plan, Limit: l.Name, Period: s.period, Max: l.Quantity(rule.Max)})
			}
		}
		if _, err := used.read(ctx, v); err != nil {
			return nil, err
		}
		for i, r := range readings {
			quotas[i].Used = used[r][quotas[i].Account]
		}
		return quotas, nil
	})
}
