package billing

import (
	"context"
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// A tally holds accounts' quantities. All the accounts that want one reading share a query.
type tally map[Reading]map[string]decimal.Decimal

func (t tally) want(r Reading, account string) {
	if t[r] == nil {
		t[r] = map[string]decimal.Decimal{}
	}
	t[r][account] = decimal.Zero
}

// filters holds the statuses of each reading's requests, by account.
type filters map[Reading]map[string]statuses

func (t tally) read(ctx context.Context, v *view) (filters, error) {
	all := filters{}
	for r, quantities := range t {
		all[r] = map[string]statuses{}
		err := v.eachByStatus(ctx, v.ledger, r.of(slices.Collect(maps.Keys(quantities))), func(id string, row ledger.Row, billed bool) {
			if billed {
				quantities[id] = quantities[id].Add(row.Value)
			}
			if status, ok := row.Group["status"]; ok {
				if all[r][id] == nil {
					all[r][id] = statuses{}
				}
				all[r][id][billed] = append(all[r][id][billed], status)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r Reading) of(ids []string) ledger.Query {
	q := ledger.Query{Meter: r.Meter, From: r.From, To: r.To, Filters: map[string][]string{"account": ids}}
	if r.Definition != nil {
		q.Meters = map[string]*policy.Meter{r.Meter: r.Definition}
	}
	return q
}

// whole is a meter of the policy in force over a whole period.
func (v *view) whole(meter string, p Period) Reading {
	return newReading(meter, v.Latest().Meters[meter], p.Start, p.End)
}

// price returns each slot's own lines, and whether it had a plan.
func (v *view) price(ctx context.Context, slots []slot) (lines [][]Line, planned []bool, err error) {
	plans, err := v.plans(ctx, slots)
	if err != nil {
		return nil, nil, err
	}
	lines, planned = make([][]Line, len(slots)), make([]bool, len(slots))
	ratings, quantities, charged := make([]Rating, len(slots)), tally{}, v.charged()
	for i, s := range slots {
		if planned[i] = len(plans[i]) > 0; !planned[i] {
			for _, meter := range charged {
				quantities.want(v.whole(meter, s.period), s.id)
			}
			continue
		}
		ratings[i] = Rate(s.period, plans[i], v.Policies)
		for _, r := range ratings[i].Readings() {
			quantities.want(r, s.id)
		}
	}
	// This comes first, so that a request that arrives between the two is never taken off a quantity that lacks it.
	paid, uncharged, err := v.prepaid(ctx, slots, ratings)
	if err != nil {
		return nil, nil, err
	}
	narrowed, err := quantities.read(ctx, v)
	if err != nil {
		return nil, nil, err
	}
	for i, s := range slots {
		if planned[i] {
			ratings[i].paid, ratings[i].filters = paid, narrowed
			lines[i] = append(s.prepaidLines(uncharged[i], paid), ratings[i].Lines(s.id, func(r Reading) decimal.Decimal { return quantities[r][s.id] })...)
			if s.followsEvents() && slices.Equal(plans[i], s.plans) && !used(lines[i]) {
				lines[i] = nil // Registering brings no fee for an earlier period that had neither a plan nor usage.
			}
			continue
		}
		for _, meter := range charged {
			if r := v.whole(meter, s.period); !quantities[r][s.id].IsZero() {
				lines[i] = append(lines[i], Line{
					Kind: Unpriced, Description: "Use of " + meter + " with no plan: register the account to bill it",
					Period: s.period.Name, Start: s.period.Start, End: s.period.End,
					Meter: meter, Quantity: quantities[r][s.id].String(), Query: r.query(s.id) + narrowed[r][s.id].filter(), Amount: "0",
				})
			}
		}
	}
	return lines, planned, nil
}
