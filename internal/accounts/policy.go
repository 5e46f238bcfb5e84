package accounts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirmeter/weir/pkg/policy"
)

// A PolicyVersion is the policy from a time on. Versions count from 1.
type PolicyVersion struct {
	Version int
	Since   time.Time
	Source  []byte
	// Demo says that the policy is the demo's, and not one that the user gave.
	Demo bool
}

// Compile parses the version's source.
func (v PolicyVersion) Compile() (*policy.Policy, error) {
	return policy.Parse(fmt.Sprint("policy version ", v.Version), v.Source)
}

// GetPolicies returns every version of the policy stored so far, oldest first. They must not be modified.
func (m *Mirror) GetPolicies(ctx context.Context) ([]PolicyVersion, error) {
	s, err := m.current(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Clip(*s.policies.Load()), nil
}

// Policies is [Mirror.GetPolicies] from memory, without waiting for changes that are on their way.
func (m *Mirror) Policies() []PolicyVersion {
	if s := m.state.Load(); s != nil {
		return slices.Clip(*s.policies.Load())
	}
	return nil
}

// CheckPolicy says, with ErrInvalid, why p must not be put in force: a spend limit that the base fee alone reaches would
// refuse every account on its plan.
func CheckPolicy(p *policy.Policy) error {
	for _, name := range slices.Sorted(maps.Keys(p.Plans)) {
		plan := p.Plans[name]
		for _, l := range plan.Limits {
			if l.Unit == policy.Spend && plan.Price.Base.IsPositive() && !l.Quantity(l.Rule.Max).GreaterThan(plan.Price.Base) {
				return refuse(ErrInvalid, "limit %q of plan %q: spend counts the base fee, so it must be above %s", l.Name, name, plan.Price.Base)
			}
		}
	}
	return nil
}

// SetPolicy puts a policy in force, unless it fails [CheckPolicy] or drops a plan that an account is on. The text that
// is already in force makes no new version. It ends the demo.
func (r *Registry) SetPolicy(ctx context.Context, p *policy.Policy) (v PolicyVersion, changed bool, err error) {
	if err := CheckPolicy(p); err != nil {
		return PolicyVersion{}, false, err
	}
	s, err := r.commit(ctx, func(s *state, c *change) error {
		latest := s.latestPolicy()
		if latest != nil && !latest.Demo && bytes.Equal(latest.Source, p.Source) {
			return nil
		}
		changed, c.Policy, c.Ends = true, p.Source, s.demoEnds()
		return cmp.Or(s.checkPlansKept(p), s.checkCreditsKept(p))
	})
	if err != nil {
		return PolicyVersion{}, false, err
	}
	for _, v = range slices.Backward(*s.policies.Load()) { // Another writer may have added a later one by now.
		if bytes.Equal(v.Source, p.Source) {
			break
		}
	}
	return v, changed, nil
}

func (s *state) checkPlansKept(next *policy.Policy) error {
	old := s.policy.Load()
	if old == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(old.Plans)), func(plan string) bool { return next.Plans[plan] == nil }) {
		return nil
	}
	var first *Account
	stranded := 0
	for a := range s.allAccounts() {
		if old.Plans[a.Plan] != nil && next.Plans[a.Plan] == nil && !s.onlyDemo(a) {
			if stranded++; first == nil || a.ID < first.ID {
				first = a
			}
		}
	}
	if first == nil {
		return nil
	}
	others := ""
	if stranded > 1 {
		others = fmt.Sprintf(" (%d accounts would lose their plan)", stranded)
	}
	return refuse(ErrConflict, "the policy drops plan %q, which account %q is on%s: move accounts to another plan first",
		first.Plan, first.ID, others)
}
