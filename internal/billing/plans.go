package billing

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/ledger"
)

// plans returns each slot's history of plans: the registered one, or the one that its requests show.
func (v *view) plans(ctx context.Context, slots []slot) ([][]DatedPlan, error) {
	plans, unknown := make([][]DatedPlan, len(slots)), map[Reading]map[string]int{}
	for i, s := range slots {
		if plans[i] = s.plans; s.followsEvents() {
			r := v.whole(ledger.Requests, s.period)
			if unknown[r] == nil {
				unknown[r] = map[string]int{}
			}
			unknown[r][s.id] = i
		}
	}
	for r, at := range unknown {
		var several []string
		q, seen := r.of(slices.Collect(maps.Keys(at))), map[string]int{}
		q.GroupBy = []string{"plan"}
		err := EachAccount(ctx, v.ledger, q, func(id string, row ledger.Row) {
			if plan := row.Group["plan"]; plan != "" {
				plans[at[id]] = []DatedPlan{{v.introduced(plan), plan}}
				if seen[id]++; seen[id] == 2 {
					several = append(several, id)
				}
			}
		})
		if err != nil {
			return nil, err
		}
		if several == nil {
			continue
		}
		runs, err := v.ledger.PlanRuns(ctx, several, r.From, r.To)
		if err != nil {
			return nil, err
		}
		for len(runs) > 0 {
			n := 1
			for n < len(runs) && runs[n].Account == runs[0].Account {
				n++
			}
			plans[at[runs[0].Account]], runs = v.plansOf(runs[:n]), runs[n:]
		}
	}
	return plans, nil
}

// plansOf starts each plan at its first request. A plan that is returned to within a day resumes after the last
// request of the other.
func (v *view) plansOf(runs []ledger.PlanRun) (plans []DatedPlan) {
	change := func(since time.Time, plan string) {
		if n := len(plans); n == 0 || plans[n-1].Plan != plan {
			plans = append(plans, DatedPlan{since, plan})
		}
	}
	longest := runs[0]
	for i, run := range runs {
		if change(run.First, run.Plan); !run.Last.Before(longest.Last) {
			longest = run
		} else if i+1 == len(runs) || runs[i+1].First.After(run.Last) {
			change(run.Last.Add(1), longest.Plan)
		}
	}
	if since := v.introduced(plans[0].Plan); since.Before(plans[0].Since) {
		plans[0].Since = since
	}
	return plans
}
