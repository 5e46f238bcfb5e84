package quota

import (
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// skew is how far clocks may differ, and the reconciler be behind. A fleet warns of more.
	skew = 5 * time.Second
	// fewAccounts are scanned one by one. ClickHouse passes over an event far faster than it hands one over.
	fewAccounts = 4
)

// A Count is what the ledger's events say of a standing.
type Count struct {
	// Left is what they leave on it in its period. It equals Used unless requests are in flight or the ledger is behind.
	Left decimal.Decimal
	// Most is the highest that Used can rightly be, once the ledger has the requests that were in flight when it was
	// read. It takes those at their quotes too, and gives nothing back for voids, whose time is not known.
	Most decimal.Decimal
}

type tally struct {
	*Standing
	left, most int64
}

// Recount charges each event again as it was then. A Count is zero for a standing that is not a counted quota, and for a
// spend limit, which its statement accounts for.
//
// It reads the periods' raw events, so give it all the standings together. progress may be nil.
func (r *Reader) Recount(ctx context.Context, l *ledger.Ledger, standings []Standing, progress func(done, total uint64) error) ([]Count, error) {
	tallies, byAccount := make([]tally, len(standings)), map[string][]*tally{}
	for i := range standings {
		s := &standings[i]
		if tallies[i].Standing = s; s.Counted && s.Limit.Rule.Kind.IsQuota() {
			byAccount[s.Account] = append(byAccount[s.Account], &tallies[i])
		}
	}
	if len(byAccount) > fewAccounts {
		if err := r.tally(ctx, l, ledger.Scan{Progress: progress}, byAccount); err != nil {
			return nil, err
		}
	} else {
		for id, own := range byAccount {
			if err := r.tally(ctx, l, ledger.Scan{Progress: progress, Account: id}, map[string][]*tally{id: own}); err != nil {
				return nil, err
			}
		}
	}
	counts := make([]Count, len(tallies))
	for i, t := range tallies {
		counts[i] = Count{t.Limit.Quantity(t.left), t.Limit.Quantity(t.most)}
	}
	return counts, nil
}

func (r *Reader) tally(ctx context.Context, l *ledger.Ledger, scan ledger.Scan, byAccount map[string][]*tally) error {
	type term struct {
		counter meter.CounterID
		end     meter.Time
	}
	type subject struct{ account, key string }
	byTerm, bySubject := map[term]*tally{}, map[subject][]*tally{}
	for id, own := range byAccount {
		for _, t := range own {
			if start := t.Period.Start.Std(); len(byTerm) == 0 || start.Before(scan.From) {
				scan.From = start
			}
			if end := t.Period.End.Std(); end.After(scan.To) {
				scan.To = end
			}
			key, _ := r.mirror.Key(t.Key)
			who := subject{id, key.Subject}
			byTerm[term{t.Counter(), t.Period.End}], bySubject[who] = t, append(bySubject[who], t)
		}
	}
	var left []meter.Charge
	return l.Scan(ctx, scan, func(e *ledger.Event) error {
		own := byAccount[e.Account]
		if own == nil {
			return nil
		}
		start := time.Unix(0, e.Time)
		if e.Type == policy.RequestEvent {
			left = r.book.AppendRequest(left[:0], &e.Event)
		} else {
			left = r.book.AppendOutside(left[:0], &charges.Outside{Account: e.Account, Type: e.Type, Time: start, Fields: e.Fields, Received: e.Received})
			start = e.Received
		}
		for _, c := range left {
			t := byTerm[term{c.Counter, c.Expiry}]
			if t == nil {
				continue
			}
			if !e.Voided {
				t.left = max(t.left+c.Amount, 0) // a counter never goes below nothing
			}
			if start.Before(t.answered.Add(skew)) {
				t.most += max(c.Amount, 0)
			}
		}
		// One account's counters are read together. What a request reserved of them shows in none of its charges.
		if e.Type == policy.RequestEvent && e.Outcome == events.Admitted && own[0].overlaps(start, start.Add(e.Duration)) {
			holders := bySubject[subject{e.Account, ""}]
			if key, ok := r.mirror.Key(e.KeyID); ok {
				holders = slices.Concat(holders, bySubject[subject{e.Account, key.Subject}])
			}
			for _, t := range holders {
				t.most += t.Limit.Amount(policy.Cost{CU: e.Reserved})
			}
		}
		return nil
	})
}

// overlaps reports whether the counter can have been read in a range of time.
func (t *tally) overlaps(start, end time.Time) bool {
	return start.Before(t.answered.Add(skew)) && end.After(t.asked.Add(-skew))
}
