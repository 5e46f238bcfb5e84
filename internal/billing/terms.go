package billing

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// Terms are the dated facts that prices follow from.
type Terms struct {
	// Policies are in order of time. There is at least one.
	Policies []DatedPolicy
	// Account returns nil for one that is not registered. Billing reads only its ID, History and TopUps.
	Account func(id string) *accounts.Account
	// Accounts returns the registered accounts in any order.
	Accounts func() []*accounts.Account
}

// Latest returns the policy in force.
func (t *Terms) Latest() *policy.Policy { return t.Policies[len(t.Policies)-1].Policy }

// Meters names the meters of the policy in force, after the built-in ones.
func (t *Terms) Meters() []string {
	return append([]string{ledger.Requests, ledger.Refused, ledger.CU}, slices.Sorted(maps.Keys(t.Latest().Meters))...)
}

// charged names the meters that some plan of the policy in force charges for.
func (t *Terms) charged() (names []string) {
	for _, plan := range t.Latest().Plans {
		for _, it := range itemsOf(plan, nil) {
			if it.charge != nil {
				names = append(names, it.meter())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// introduced returns when a plan first appeared.
func (t *Terms) introduced(plan string) time.Time {
	return t.Policies[max(0, slices.IndexFunc(t.Policies, func(p DatedPolicy) bool { return p.Plans[plan] != nil }))].Since
}

// Follow returns a source of terms that hold every change stored before each call.
func Follow(mirror *accounts.Mirror) func(context.Context) (*Terms, error) {
	var mu sync.Mutex
	var compiled []DatedPolicy
	return func(ctx context.Context) (*Terms, error) {
		versions, err := mirror.GetPolicies(ctx)
		if err != nil {
			return nil, err
		}
		if len(versions) == 0 {
			return nil, errNoPolicy
		}
		mu.Lock()
		defer mu.Unlock()
		if len(compiled) > 0 && !compiled[0].Since.Equal(versions[0].Since) { // The registry was replaced.
			compiled = nil
		}
		for _, v := range versions[min(len(compiled), len(versions)):] {
			p, err := v.Compile()
			if err != nil {
				return nil, err
			}
			compiled = append(compiled, DatedPolicy{v.Since, p})
		}
		// The demo's prices are nobody's, so the first real policy covers the time before it.
		first := max(0, slices.IndexFunc(versions, func(v accounts.PolicyVersion) bool { return !v.Demo }))
		return &Terms{slices.Clip(compiled[first:]), mirror.Account, mirror.Accounts}, nil
	}
}
