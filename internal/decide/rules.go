package decide

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/policy"
)

// ErrNoPolicy means that no policy has been loaded.
var ErrNoPolicy = errors.New("no policy has been loaded")

// An edition is the outcome of the latest policy offered. If that was refused, the rules before it stay in force.
type edition struct {
	offered *policy.Policy
	err     error
	rules   *Rules
}

// Rules are a policy compiled under a secret.
type Rules struct {
	*charges.Rules
	// headers maps the headers that are read to true, and their spellings with - for _ to false.
	headers map[string]bool
	// headerSizes has the sizeBit of each.
	headerSizes uint64
	underscores bool // in some header that is read
	plans       map[string]*terms
	anonymous   caller
}

func compile(p *policy.Policy, secret []byte) *Rules {
	r := &Rules{Rules: charges.Compile(p, secret), headers: map[string]bool{}, plans: map[string]*terms{}}
	r.anonymous.terms = new(terms)
	for name, plan := range p.Plans {
		r.plans[name] = r.termsOf(plan, nil)
	}
	sources := slices.Concat(p.Identify.Key, p.Identify.Person)
	for _, l := range p.Limits {
		sources = append(sources, l.By...)
	}
	for _, s := range sources {
		if s.Kind == policy.Header {
			r.headers[s.Name] = true
			r.headerSizes |= sizeBit(s.Name)
			if dashed := dashed(s.Name); !r.headers[dashed] {
				r.headers[dashed], r.underscores = false, true
			}
		}
	}
	return r
}

func dashed(name string) string { return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")) }

// ReadsHeader reports whether a decision depends on the header with this canonical name.
func (r *Rules) ReadsHeader(name string) bool { return r.headers[name] }

// MayMimic is a quick test that is true wherever Mimics is.
func (r *Rules) MayMimic(name string) bool { return r.headerSizes&sizeBit(name) != 0 }

// Mimics reports whether the header is not one that a decision depends on, but is so to a server that reads _ as -.
func (r *Rules) Mimics(name string) bool {
	if !r.MayMimic(name) || !r.underscores && strings.IndexByte(name, '_') < 0 {
		return false
	}
	_, alike := r.headers[dashed(name)]
	return alike && !r.headers[name]
}

// Rules returns the rules in force, or nil if there are none. The error says why the latest policy is not in force.
func (d *Decider) Rules() (*Rules, error) {
	e := d.current.Load()
	if m := d.cfg.Mirror; m != nil && m.Policy() != e.offered {
		e = d.follow()
	}
	return e.rules, e.err
}

func (d *Decider) follow() *edition {
	d.compiling.Lock()
	defer d.compiling.Unlock()
	old, p := d.current.Load(), d.cfg.Mirror.Policy()
	if p == old.offered {
		return old
	}
	err := ErrNoPolicy
	if p != nil {
		err = d.installLocked(p, d.cfg.Mirror.Secret())
	}
	if err != nil {
		d.cfg.Log.Error().Err(err).Msg("the fleet's policy is not in force on this edge")
		d.current.Store(&edition{offered: p, err: err, rules: old.rules})
	}
	return d.current.Load()
}

// SetPolicy replaces the policy of a Decider that stands alone. Counters keep their use.
func (d *Decider) SetPolicy(p *policy.Policy) error {
	for _, id := range d.cfg.Keys {
		if p.Plans[id.Plan] == nil {
			return fmt.Errorf("a key of account %q is on plan %q, which the policy does not have", id.Account, id.Plan)
		}
	}
	for _, plan := range p.Plans {
		if len(plan.Prepaid) > 0 {
			return fmt.Errorf("plan %q is prepaid, and credits need NATS", plan.Name)
		}
		if i := slices.IndexFunc(plan.Limits, func(l *policy.Limit) bool { return l.Unit == policy.Spend }); i >= 0 {
			return fmt.Errorf("limit %q: a spend limit needs NATS, since ingest prices the usage", plan.Limits[i].Name)
		}
	}
	d.compiling.Lock()
	defer d.compiling.Unlock()
	return d.installLocked(p, d.cfg.Secret)
}

func (d *Decider) installLocked(p *policy.Policy, secret []byte) error {
	if err := accounts.CheckPolicy(p); err != nil {
		return err
	}
	d.cfg.Edge.SetRefuseOnOutage(p.OnOutage == policy.OutageRefuse)
	d.current.Store(&edition{offered: p, rules: compile(p, secret)})
	return nil
}
