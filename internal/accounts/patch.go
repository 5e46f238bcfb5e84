package accounts

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/weirmeter/weir/pkg/policy"
)

// A Patch creates or changes an account. Empty fields keep their values. A new account starts with UTC, the 1st and,
// if the policy has only one plan, that plan.
type Patch struct {
	ID, Plan, Timezone, Anchor string
	// Overrides sets the named limits' numbers, and removes the override of those with nil. Others stay.
	Overrides map[string]*int64
}

// PutAccount applies a patch. One that changes nothing makes no new version.
func (r *Registry) PutAccount(ctx context.Context, p Patch) (a *Account, created bool, err error) {
	s, err := r.commit(ctx, func(s *state, c *change) error {
		created = s.account(p.ID) == nil
		_, err := s.planAccount(c, p)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return s.account(p.ID), created, nil
}

// GetAccount is [Mirror.Account] after every change made so far, with ErrNotFound in place of nil.
func (m *Mirror) GetAccount(ctx context.Context, id string) (*Account, error) {
	s, err := m.current(ctx)
	if err != nil {
		return nil, err
	}
	return s.registered(id)
}

func (s *state) registered(id string) (*Account, error) {
	if a := s.account(id); a != nil {
		return a, nil
	}
	return nil, refuse(ErrNotFound, "there is no account %.60q", id)
}

// planAccount adds to c what p changes, and returns a bound on its stored size.
func (s *state) planAccount(c *change, p Patch) (size int, err error) {
	if err := CheckID(p.ID); err != nil {
		return 0, err
	}
	if !norm.NFC.IsNormalString(p.ID) { // It would look the same as another account's.
		return 0, refuse(ErrInvalid, "account id %+.60q is not in Unicode's composed form, NFC", p.ID)
	}
	rules := s.policy.Load()
	if rules == nil {
		return 0, refuse(ErrConflict, "there is no policy yet: apply one before adding accounts")
	}
	old := Terms{Timezone: "UTC"}
	if a := s.account(p.ID); a != nil {
		old = a.Terms
	}
	terms, err := p.apply(old, rules)
	if err != nil || terms.equal(old) {
		return 0, err
	}
	c.Accounts = append(c.Accounts, accountChange{p.ID, terms})
	size = 128 + escaped(p.ID) + escaped(terms.Plan)
	for name := range terms.Overrides {
		size += 24 + escaped(name)
	}
	return size, nil
}

func (p Patch) apply(t Terms, rules *policy.Policy) (Terms, error) {
	for field, value := range map[*string]string{&t.Plan: p.Plan, &t.Timezone: p.Timezone, &t.Anchor: p.Anchor} {
		if value != "" {
			*field = value
		}
	}
	if _, err := t.era(); err != nil {
		return t, err
	}
	if t.Plan == "" && len(rules.Plans) == 1 {
		for t.Plan = range rules.Plans {
		}
	}
	plan := rules.Plans[t.Plan]
	if plan == nil {
		plans := listed(slices.Collect(maps.Keys(rules.Plans)))
		if t.Plan == "" {
			return t, refuse(ErrInvalid, "account %q is new and needs a plan: the policy has %s", p.ID, plans)
		}
		return t, refuse(ErrInvalid, "there is no plan %.60q: the policy has %s", t.Plan, plans)
	}
	if len(p.Overrides) == 0 {
		return t, nil
	}

	most := limitsOf(rules, plan)
	limits := slices.Sorted(maps.Keys(most))
	t.Overrides = maps.Clone(t.Overrides)
	for _, written := range slices.Sorted(maps.Keys(p.Overrides)) {
		name := written
		if _, held := t.Overrides[name]; !held {
			name = spelled(written, limits)
		}
		_, held := t.Overrides[name]
		switch n := p.Overrides[written]; {
		case n == nil && (held || slices.Contains(limits, name)):
			delete(t.Overrides, name)
		case !slices.Contains(limits, name):
			return t, refuse(ErrInvalid, "there is no limit %.60q to override: plan %q and the routes have %s", name, t.Plan, listed(limits))
		case *n < 0 || *n > most[name]:
			return t, refuse(ErrInvalid, "the override of %q is %d, and must be from 0 to %d", name, *n, most[name])
		case t.Overrides == nil:
			t.Overrides = map[string]int64{name: *n}
		default:
			t.Overrides[name] = *n
		}
	}
	return t, nil
}

// limitsOf returns the names of the limits that an account on plan can meet, and the highest override of each.
func limitsOf(rules *policy.Policy, plan *policy.Plan) map[string]int64 {
	limits := slices.Clone(plan.Limits)
	for _, route := range rules.Routes {
		limits = append(limits, route.Limits...)
	}
	most := map[string]int64{}
	for _, l := range limits {
		most[l.Name] = l.Most()
	}
	return most
}

// spelled returns the one name that differs from written only in letter case, or else written.
func spelled(written string, names []string) string {
	alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, written) })
	if alike = slices.Compact(alike); len(alike) == 1 {
		return alike[0]
	}
	return written
}

func listed(names []string) string {
	const most = 20
	switch names = slices.Compact(slices.Sorted(slices.Values(names))); {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		names = append(names[:most], "and more")
	}
	return strings.Join(names, ", ")
}
