package billing

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/ledger"
)

// Books answers with statements, closed or previewed. It only reads, and is safe for concurrent use.
type Books struct {
	Ledger *ledger.Ledger
	// Terms is usually from [Follow].
	Terms func(context.Context) (*Terms, error)
	// Now is usually time.Now.
	Now func() time.Time
}

// A Selection picks accounts and one period of each.
type Selection struct {
	// Period is a month, or the name of one period. Empty means each account's current period.
	Period string
	// Accounts, if nil, means all that were registered or have usage in the period.
	Accounts []string
}

// Statement returns one account's statement. Its errors for a bad period or an unknown account are those of package
// accounts.
func (b *Books) Statement(ctx context.Context, account, period string) (*Statement, error) {
	for s, err := range b.Statements(ctx, Selection{Period: period, Accounts: []string{account}}) {
		return s, err
	}
	return nil, noStatement(account, period)
}

func noStatement(account, period string) error {
	return refuse(accounts.ErrNotFound, "account %.60q has no statement for %s: it is not registered and has no usage then, "+
		"or none of its periods has that name", account, cmp.Or(period, "the current period"))
}

// Statements yields statements, a page of accounts at a time, so memory does not grow with their number. Accounts that
// share a calendar come together, in order of id. An error ends the sequence.
func (b *Books) Statements(ctx context.Context, s Selection) iter.Seq2[*Statement, error] {
	return selected(ctx, b, s, true, func(v *view, slots []slot) (statements []*Statement, err error) {
		records, err := v.draw(ctx, slots)
		for i, r := range records {
			// An account that was asked for by name is shown its price even for a period that it will not be billed for.
			if r.Status == Closed || r.billable(slots[i]) || r.used || r.planned && s.Accounts != nil {
				statements = append(statements, &r.Statement)
			}
		}
		return statements, err
	})
}

// ClosedAfter returns up to limit statements in the order in which they closed, each with its place. A reader that
// starts from the zero place, and stores the last that it handled, sees every closed statement exactly once.
func (b *Books) ClosedAfter(ctx context.Context, after ledger.StatementPlace, limit int) ([]PlacedStatement, error) {
	stored, err := b.Ledger.StatementsAfter(ctx, after, limit)
	placed := make([]PlacedStatement, len(stored))
	for i, s := range stored {
		r, err := decodeRecord(s.Body)
		if err != nil {
			return nil, err
		}
		placed[i] = PlacedStatement{s.StatementPlace, &r.Statement}
	}
	return placed, err
}

// A PlacedStatement is a closed statement and its place among all.
type PlacedStatement struct {
	Place ledger.StatementPlace
	*Statement
}

// A view is one job's look at the books.
type view struct {
	ledger *ledger.Ledger
	*Terms
	now time.Time
	// unfrozen is the time before which the ledger's raw events have expired.
	unfrozen time.Time
	// fingerprints are by UTC month.
	fingerprints map[time.Time]uint64
}

func (b *Books) view(ctx context.Context) (*view, error) {
	terms, err := b.Terms(ctx)
	v := &view{ledger: b.Ledger, Terms: terms, now: b.Now(), fingerprints: map[time.Time]uint64{}}
	if err == nil {
		v.unfrozen, err = b.Ledger.Unfrozen(ctx)
	}
	return v, err
}

// selected yields what each makes of every page of a selection.
func selected[T any](ctx context.Context, b *Books, s Selection, bodies bool, each func(*view, []slot) ([]T, error)) iter.Seq2[T, error] {
	run := func(yield func(T, error) bool) error {
		if err := CheckPeriod(s.Period); err != nil {
			return err
		}
		v, err := b.view(ctx)
		if err != nil {
			return err
		}
		ids := s.Accounts
		if ids == nil {
			if ids, err = v.everyone(ctx, s.Period); err != nil {
				return err
			}
		}
		var since time.Time
		if bodies {
			since = v.bodiesSince(s.Period)
		}
		for page := range Pages(v.byCalendar(ids)) {
			customers, err := v.customers(ctx, page, since)
			if err != nil {
				return err
			}
			results, err := each(v, v.slots(customers, s.Period))
			if err != nil {
				return err
			}
			for _, result := range results {
				if !yield(result, nil) {
					return nil
				}
			}
		}
		return nil
	}
	return func(yield func(T, error) bool) {
		if err := run(yield); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// everyone returns the registered accounts, and others that have usage or a statement in a month.
func (v *view) everyone(ctx context.Context, period string) ([]string, error) {
	from := monthOf(cmp.Or(period, v.now.UTC().Format(monthLayout)))
	ids, err := v.active(ctx, from, from.AddDate(0, 1, 0), v.Meters())
	if err != nil {
		return nil, err
	}
	for _, a := range v.Accounts() {
		ids[a.ID] = true
	}
	return slices.Collect(maps.Keys(ids)), nil
}

// active returns the accounts that used any of some meters in a range, and those with a statement from events there.
func (v *view) active(ctx context.Context, from, to time.Time, meters []string) (map[string]bool, error) {
	stated, err := v.ledger.StatedFromEvents(ctx, from, to)
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for _, id := range stated {
		ids[id] = true
	}
	for _, name := range meters {
		err := EachAccount(ctx, v.ledger, ledger.Query{Meter: name, Meters: v.Latest().Meters, From: from, To: to},
			func(id string, _ ledger.Row) { ids[id] = true })
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// EachAccount visits the rows of a query grouped by account, however many there are. Usage with no account is left out.
func EachAccount(ctx context.Context, l *ledger.Ledger, q ledger.Query, visit func(account string, r ledger.Row)) error {
	q.GroupBy = append([]string{"account"}, q.GroupBy...)
	for q.Limit = ledger.MaxRows; ; {
		rows, err := l.Usage(ctx, q)
		for _, r := range rows {
			if id := r.Group["account"]; id != "" {
				visit(id, r)
			}
		}
		if err != nil || len(rows) < q.Limit {
			return err
		}
		q.After = &rows[len(rows)-1]
	}
}

// byCalendar sorts accounts so that those whose periods coincide share a page, and so its queries.
func (v *view) byCalendar(ids []string) []string {
	keys := make(map[string]string, len(ids))
	for _, id := range ids {
		keys[id] = "UTC 01"
		if a := v.Account(id); a != nil {
			last := a.History[len(a.History)-1]
			anchor := cmp.Or(last.Anchor, "01")
			keys[id] = last.Timezone + " " + anchor[len(anchor)-2:]
		}
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return cmp.Or(strings.Compare(keys[a], keys[b]), strings.Compare(a, b)) })
}

// Pages cuts accounts into runs that fit in one query's filter.
func Pages(ids []string) iter.Seq[[]string] {
	const mostAccounts, mostBytes = 1000, 48 << 10
	return func(yield func([]string) bool) {
		for rest := ids; len(rest) > 0; {
			n := 1
			for size := len(rest[0]); n < min(len(rest), mostAccounts) && size+len(rest[n]) < mostBytes; n++ {
				size += len(rest[n]) + 1
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
