package stripe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"
	sdk "github.com/stripe/stripe-go/v85"
	"golang.org/x/sync/errgroup"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

// parallel is how many accounts are sent at once. One account's events go one at a time, as Stripe requires.
const parallel = 16

// A run pushes one meter.
type run struct {
	*Pusher
	store     bus.Billing
	mark      mark
	terms     *billing.Terms
	customers map[string]string
	meter     string
	theirs    *sdk.BillingMeter
	// The run covers [since, end). Days before edge are wholly too old for Stripe.
	since, edge, end int64

	mu     sync.Mutex
	report *PushReport
}

func (r *run) run(ctx context.Context) error {
	// An account with no usage left may have had all of it voided.
	ids := slices.Collect(maps.Keys(r.customers))
	for _, a := range r.terms.Accounts() {
		ids = append(ids, a.ID)
	}
	var unmapped []string
	err := billing.EachAccount(ctx, r.books.Ledger, r.query(time.Unix(r.since, 0), time.Unix(r.end, 0), ledger.None), func(id string, _ ledger.Row) {
		if ids = append(ids, id); r.customer(id) == "" && !r.free(id) {
			unmapped = append(unmapped, id)
		}
	})
	if err != nil {
		return err
	}
	for page := range billing.Pages(unmapped) {
		unsent, err := r.usage(ctx, page, r.since, r.end, ledger.None)
		if err != nil {
			return err
		}
		for _, id := range page {
			if n := unsent[id][r.since]; !n.IsZero() {
				r.find(NoCustomer, id, r.since, r.end, n, "add the account to the file of --stripe-customers")
			}
		}
	}
	slices.Sort(ids)
	for page := range billing.Pages(slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return r.customer(id) == "" })) {
		if err := r.page(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) customer(account string) string {
	if r.customers[account] == "" && customerID.MatchString(account) {
		return account
	}
	return r.customers[account]
}

// free reports whether an account is on a plan with no price, in a policy that prices others.
func (r *run) free(id string) bool {
	a, priced := r.terms.Account(id), false
	for _, plan := range r.terms.Latest().Plans {
		if plan.Price != nil && (a == nil || a.History[len(a.History)-1].Plan == plan.Name) {
			return false
		}
		priced = priced || plan.Price != nil
	}
	return priced
}

// page compares days first, so that only those that differ are read by the hour.
func (r *run) page(ctx context.Context, ids []string) error {
	old, err := r.usage(ctx, ids, r.since, r.edge, ledger.None)
	if err != nil {
		return err
	}
	recent, err := r.usage(ctx, ids, r.edge, r.end, ledger.Day)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	differing := map[int64][]*account{}
	all := make([]*account, len(ids))
	for i, id := range ids {
		all[i] = &account{run: r, id: id}
	}
	err = each(ctx, all, func(ctx context.Context, a *account) error {
		days, err := a.open(ctx, old[a.id][r.since], recent[a.id])
		mu.Lock()
		defer mu.Unlock()
		for _, start := range days {
			differing[start] = append(differing[start], a)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, start := range slices.Sorted(maps.Keys(differing)) {
		var ids []string
		for _, a := range differing[start] {
			ids = append(ids, a.id)
		}
		hours, err := r.usage(ctx, ids, start, min(start+day, r.end), ledger.Hour)
		if err != nil {
			return err
		}
		if err := each(ctx, differing[start], func(ctx context.Context, a *account) error { return a.pushDay(ctx, start, hours[a.id]) }); err != nil {
			return err
		}
	}
	return nil
}

func each(ctx context.Context, all []*account, do func(context.Context, *account) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, a := range all {
		group.Go(func() error { return do(ctx, a) })
	}
	return group.Wait()
}

func (r *run) find(cause, account string, start, end int64, quantity decimal.Decimal, detail string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report.Unsent++; len(r.report.Findings) < mostListed {
		r.report.Findings = append(r.report.Findings,
			PushFinding{cause, account, r.meter, time.Unix(start, 0).UTC(), time.Unix(end, 0).UTC(), quantity.String(), detail})
	}
}

func (r *run) sent(account string, e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report.Sent++; len(r.report.Events) < mostListed {
		r.report.Events = append(r.report.Events,
			PushedEvent{account, e.Customer, r.theirs.EventName, time.Unix(e.Hour, 0).UTC(), decimal.NewFromInt(e.Value).String(), e.Identifier})
	}
}
