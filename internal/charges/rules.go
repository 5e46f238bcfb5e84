// Package charges says which counter a limit keeps for a subject, which rule holds it, and what an event leaves on it.
// Edges, the ledger's writer, the quota view and the replay all ask here, so they cannot disagree.
package charges

import (
	"slices"
	"sync"

	"github.com/weirmeter/weir/internal/counterid"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// Rules are a policy compiled under the fleet's secret. They are safe for concurrent use.
type Rules struct {
	*policy.Policy
	Hasher counterid.Hasher
	// RouteLimits holds each limit that some route has.
	RouteLimits []*policy.Limit

	namers []counterid.Namer // by Limit.Index
	routes map[string]*policy.Route

	mu         sync.Mutex
	overridden meter.Limits
}

// Compile binds a policy to a secret.
func Compile(p *policy.Policy, secret []byte) *Rules {
	r := &Rules{Policy: p, Hasher: counterid.NewHasher(secret), routes: map[string]*policy.Route{}, overridden: meter.Limits{}}
	routed := make([]bool, len(p.Limits))
	for _, route := range p.Routes {
		r.routes[route.Pattern] = route
		for _, l := range route.Limits {
			routed[l.Index] = true
		}
	}
	for _, l := range p.Limits {
		r.namers = append(r.namers, r.Hasher.Limit(l))
		if routed[l.Index] {
			r.RouteLimits = append(r.RouteLimits, l)
		}
	}
	for _, l := range p.Credits {
		r.namers = append(r.namers, r.Hasher.Limit(l))
	}
	return r
}

// Route returns the route with that pattern, or nil.
func (r *Rules) Route(pattern string) *policy.Route { return r.routes[pattern] }

// AppendLimits appends the limits that a request meets: the route's, then the plan's. Either may be missing.
func (r *Rules) AppendLimits(dst []*policy.Limit, route, plan string) []*policy.Limit {
	if route := r.routes[route]; route != nil {
		dst = append(dst, route.Limits...)
	}
	if plan := r.Plans[plan]; plan != nil {
		dst = append(dst, plan.Limits...)
	}
	return dst
}

// Rule returns what l is for an account with those overrides.
func (r *Rules) Rule(l *policy.Limit, overrides map[string]int64) *meter.Limit {
	n, ok := overrides[l.Name]
	if !ok {
		return &l.Rule
	}
	return r.override(l, n)
}

func (r *Rules) override(l *policy.Limit, n int64) *meter.Limit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.overridden.Intern(l.Override(n))
}

// A Caller holds the hashes of an account and of a key's subject. The zero value is nobody.
type Caller struct{ account, key uint64 }

// Caller hashes an account and the subject of one of its keys, which may be empty.
func (r *Rules) Caller(account, subject string) Caller {
	return Caller{r.Hasher.Text(account), r.Hasher.Key(account, subject)}
}

// Counter names the counter that l keeps for a caller's request. It is not ok if l counts by a value that the event
// does not hold. With a nil event that is any value but the caller's own.
func (r *Rules) Counter(l *policy.Limit, who Caller, e *events.Event) (id meter.CounterID, ok bool) {
	values := make([]uint64, 0, 8)
	for i := range l.By {
		var hash uint64
		switch by := &l.By[i]; {
		case by.Kind == policy.Key:
			hash = who.key
		case by.Kind == policy.Account:
			hash = who.account
		case by.Kind == policy.Global:
		case e == nil:
			return 0, false
		case by.Kind == policy.IP:
			hash = e.IP
		case by.Kind == policy.Person:
			hash = e.Person
		default:
			at := slices.IndexFunc(e.Subjects, func(s events.Subject) bool { return s.By == by.String() })
			if at < 0 {
				return 0, false
			}
			hash = e.Subjects[at].Hash
		}
		values = append(values, hash)
	}
	return r.namers[l.Index].Counter(values), true
}
