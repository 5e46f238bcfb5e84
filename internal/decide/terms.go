package decide

import (
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// terms are what a caller is held to. A plan's callers share them, but for those with overrides, credits or a person.
type terms struct {
	rules      *Rules
	plan       string
	limits     []boundLimit // the plan's
	readsBody  bool
	routeRules map[*policy.Limit]*meter.Limit // only those with an override
	credits    charges.Credits
	person     string
}

// A boundLimit is a limit with the rule that an account's overrides make of it.
type boundLimit struct {
	*policy.Limit
	rule *meter.Limit
}

func (r *Rules) termsOf(plan *policy.Plan, overrides map[string]int64) *terms {
	t := &terms{rules: r, plan: plan.Name, readsBody: plan.ReadsBody}
	for _, l := range plan.Limits {
		t.limits = append(t.limits, boundLimit{l, r.Rule(l, overrides)})
	}
	if len(overrides) > 0 {
		t.routeRules = map[*policy.Limit]*meter.Limit{}
		for _, l := range r.Limits {
			if rule := r.Rule(l, overrides); rule != &l.Rule {
				t.routeRules[l] = rule
			}
		}
	}
	return t
}
