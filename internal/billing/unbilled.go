package billing

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// EachBilled is EachAccount without the requests whose status was unbilled when they were made. Only the meter requests
// counts those. Several rows can then have the same window and groups, and they add up.
func (t *Terms) EachBilled(ctx context.Context, l *ledger.Ledger, q ledger.Query, visit func(account string, r ledger.Row)) error {
	return t.eachByStatus(ctx, l, q, func(id string, row ledger.Row, billed bool) {
		if billed {
			visit(id, row)
		}
	})
}

// eachByStatus asks for requests by status, once for each stretch in which unbilled stayed the same.
func (t *Terms) eachByStatus(ctx context.Context, l *ledger.Ledger, q ledger.Query, visit func(account string, r ledger.Row, billed bool)) error {
	if q.Meter != policy.MeterRequests {
		return EachAccount(ctx, l, q, func(id string, row ledger.Row) { visit(id, row, true) })
	}
	q.GroupBy = append(slices.Clip(q.GroupBy), "status")
	policies := slices.CompactFunc(slices.Clone(t.Policies[inForce(t.Policies, q.From, policySince):]), func(a, b DatedPolicy) bool {
		return a.Unbilled == b.Unbilled
	})
	for i, end := 0, q.To; q.From.Before(end); i, q.From = i+1, q.To {
		if q.To = end; i+1 < len(policies) && policies[i+1].Since.Before(end) {
			unfrozen, err := l.Unfrozen(ctx)
			if err != nil {
				return err
			}
			if q.To = policies[i+1].Since; q.To.Before(unfrozen) { // Only whole quarter hours are left there.
				q.To = q.To.Truncate(ledger.Quarter)
			}
		}
		if !q.From.Before(q.To) {
			q.To = q.From
			continue
		}
		err := EachAccount(ctx, l, q, func(id string, row ledger.Row) {
			status, _ := strconv.Atoi(row.Group["status"])
			visit(id, row, !policies[i].Unbilled.Has(status))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// statuses are those of one account's requests, by whether they were billed.
type statuses map[bool][]string

// filter returns the parameters that keep a query to the billed requests, or that show them where no filter can.
func (s statuses) filter() string {
	if len(s[false]) == 0 {
		return ""
	}
	if slices.ContainsFunc(s[true], func(status string) bool { return slices.Contains(s[false], status) }) {
		return "&group_by=status"
	}
	billed := slices.Compact(slices.Sorted(slices.Values(s[true])))
	return "&filter=status:" + cmp.Or(strings.Join(billed, "&filter=status:"), "0") // No admitted request has 0.
}
