package quota

import (
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A source is the usage that a quota counts in a period. All the accounts that have one share a query.
type source struct {
	rules  *charges.Rules
	limit  *policy.Limit
	period meter.Period
}

// bySource groups standings by source, and then by account.
func bySource(standings []*Standing) map[source]map[string][]*Standing {
	groups := map[source]map[string][]*Standing{}
	for _, s := range standings {
		from := source{s.rules, s.Limit, meter.Period{Start: max(s.Period.Start, s.countsFrom), End: s.Period.End}}
		if groups[from] == nil {
			groups[from] = map[string][]*Standing{}
		}
		groups[from][s.Account] = append(groups[from][s.Account], s)
	}
	return groups
}

func (s source) query(accounts []string) ledger.Query {
	return ledger.Query{
		Meter: s.limit.Counts(), Meters: s.rules.Meters, From: s.period.Start.Std(), To: s.period.End.Std(),
		Filters: map[string][]string{"account": accounts},
	}
}
