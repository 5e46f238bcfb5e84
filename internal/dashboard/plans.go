package dashboard

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/pkg/policy"
)

// A PlanList is the plans of the policy in force.
type PlanList struct {
	Plans []Plan `json:"plans" nullable:"false"`
}

// A Plan is what an account can be put on.
type Plan struct {
	Name   string      `json:"name"`
	Limits []PlanLimit `json:"limits" nullable:"false" doc:"What an account on it can override: its own limits, then the routes'."`
}

// A PlanLimit is a limit as the policy has it.
type PlanLimit struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	Per  string `json:"per,omitempty"`
	Max  string `json:"max"`
}

func (p Part) mountPlans(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "list-plans", Method: http.MethodGet, Path: "/v1/plans", Tags: tags, Summary: "List the plans and their limits",
	}, func(ctx context.Context, _ *struct{}) (*api.Reply[PlanList], error) {
		if _, err := p.Mirror.GetPolicies(ctx); err != nil { // It waits for the latest.
			return nil, api.RegistryError(err)
		}
		list := PlanList{Plans: []Plan{}}
		if rules := p.Mirror.Policy(); rules != nil {
			for _, name := range slices.Sorted(maps.Keys(rules.Plans)) {
				list.Plans = append(list.Plans, planOf(rules.Plans[name], rules.Routes))
			}
		}
		return api.ReplyWith(list), nil
	})
}

func planOf(plan *policy.Plan, routes []*policy.Route) Plan {
	shown, limits := Plan{plan.Name, []PlanLimit{}}, slices.Clone(plan.Limits)
	for _, route := range routes {
		limits = append(limits, route.Limits...)
	}
	seen := map[string]bool{}
	for _, l := range limits {
		if !seen[l.Name] {
			seen[l.Name] = true
			shown.Limits = append(shown.Limits, PlanLimit{l.Name, l.Counts(), l.Per(), l.Quantity(l.Rule.Max).String()})
		}
	}
	return shown
}
