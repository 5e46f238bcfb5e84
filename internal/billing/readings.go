package billing

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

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

// filters holds, for a reading that left out some of an account's requests, the query parameters that keep the rest.
type filters map[Reading]map[string]string

func (t tally) read(ctx context.Context, l *ledger.Ledger) (filters, error) {
	all := filters{}
	for r, quantities := range t {
		q, kept, partial := r.of(slices.Collect(maps.Keys(quantities))), map[string]string{}, map[string]string{}
		if r.Unbilled != (policy.StatusSet{}) {
			q.GroupBy = []string{"status"}
		}
		err := EachAccount(ctx, l, q, func(id string, row ledger.Row) {
			if IsUnbilled(r.Unbilled, row) {
				partial[id] = ""
			} else if quantities[id] = quantities[id].Add(row.Value); q.GroupBy != nil {
				kept[id] += "&filter=status:" + row.Group["status"]
			}
		})
		if err != nil {
			return nil, err
		}
		for id := range partial {
			partial[id] = cmp.Or(kept[id], "&filter=status:0") // No admitted request has that one.
		}
		all[r] = partial
	}
	return all, nil
}

// IsUnbilled reports whether a row is grouped by status, and has one of those.
func IsUnbilled(unbilled policy.StatusSet, row ledger.Row) bool {
	status, _ := strconv.Atoi(row.Group["status"])
	return unbilled.Has(status)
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
	narrowed, err := quantities.read(ctx, v.ledger)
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
					Meter: meter, Quantity: quantities[r][s.id].String(), Query: r.query(s.id), Amount: "0",
				})
			}
		}
	}
	return lines, planned, nil
}
