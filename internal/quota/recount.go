package quota

import (
	"context"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// Recount returns, for each standing, what the ledger's events leave on it in its period. Each event is charged as it
// was then, so the result equals Used unless requests are in flight or the ledger is behind. It is 0 for a standing
// that is not a counted quota, and for a spend limit, which its statement accounts for.
//
// It reads the periods' raw events once, so give it all the standings together. progress may be nil.
func (r *Reader) Recount(ctx context.Context, l *ledger.Ledger, standings []Standing, progress func(done, total uint64) error) ([]decimal.Decimal, error) {
	type term struct {
		counter meter.CounterID
		end     meter.Time
	}
	sums := map[term]int64{}
	var span meter.Period
	scan := ledger.Scan{Progress: progress}
	for i := range standings {
		s := &standings[i]
		if !s.Counted || !s.Limit.Rule.Kind.IsQuota() {
			continue
		}
		if len(sums) == 0 {
			span, scan.Account = s.Period, s.Account
		} else if s.Account != scan.Account {
			scan.Account = ""
		}
		span = meter.Period{Start: min(span.Start, s.Period.Start), End: max(span.End, s.Period.End)}
		sums[term{s.claim.Counter, s.Period.End}] = 0
	}
	counts := make([]decimal.Decimal, len(standings))
	if len(sums) == 0 {
		return counts, nil
	}

	var left []meter.Charge
	scan.From, scan.To = span.Start.Std(), span.End.Std()
	err := l.Scan(ctx, scan, func(e *ledger.Event) error {
		switch left = left[:0]; {
		case e.Voided:
		case e.Type == policy.RequestEvent:
			left = r.book.AppendRequest(left, &e.Event)
		default:
			left = r.book.AppendOutside(left, &charges.Outside{
				Account: e.Account, Type: e.Type, Time: meter.Time(e.Time).Std(), Fields: e.Fields, Received: e.Received,
			})
		}
		for _, c := range left {
			if sum, ok := sums[term{c.Counter, c.Expiry}]; ok {
				sums[term{c.Counter, c.Expiry}] = max(sum+c.Amount, 0) // a counter never goes below nothing
			}
		}
		return nil
	})
	for i := range standings {
		s := &standings[i]
		counts[i] = s.Limit.Quantity(sums[term{s.claim.Counter, s.Period.End}])
	}
	return counts, err
}
