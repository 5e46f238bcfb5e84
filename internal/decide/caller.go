package decide

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An Identity is a caller that the application, not the registry, vouches for.
type Identity struct{ Account, Plan, KeyID, Person string }

// A caller is an identity with its limits compiled. It holds no use, only the way to counters, so dropping one changes
// no verdict. With many keys a request's time goes in fetching memory, so all that most requests read is in one piece.
// That piece is four cache lines, and each has a field that finding the caller checks, so that they are fetched at once.
type caller struct {
	// proof is a second hash of the secret, or 0 for a caller that came with no secret.
	proof     uint64
	lastPeer  peerMemo
	limits    []boundLimit // the plan's
	calendar  *meter.Calendar
	readsBody bool
	prepaid   bool // credits is not empty

	rules *Rules
	text  [56]byte // backs Account and KeyID, if they fit

	expires meter.Time // of a rotated key, or 0
	Identity

	checked atomic.Uint64 // one more than accounts.Retired, when the account was last seen to be current
	room    [2]boundLimit // backs limits, if they fit

	account    *accounts.Account // nil if not registered
	hashes     charges.Caller
	routeRules map[*policy.Limit]*meter.Limit // only those with an override
	credits    charges.Credits
}

// A boundLimit is a limit as it applies to one caller.
type boundLimit struct {
	*policy.Limit
	rule *meter.Limit
	// counter is 0 if it depends on the request.
	counter meter.CounterID
	handle  meter.Handle
}

// bind compiles a caller, or returns nil if its plan is not in the policy. Per-key limits count by subject.
func (r *Rules) bind(id Identity, subject string, account *accounts.Account) *caller {
	c := &caller{rules: r, account: account, Identity: id}
	var overrides map[string]int64
	if account != nil {
		c.calendar, overrides = account.Calendar, account.Overrides
		if id.Plan == "" {
			c.Plan = account.Plan
		}
	}
	plan := r.Plans[c.Plan]
	if plan == nil {
		return nil
	}
	text := append(append(c.text[:0], id.Account...), id.KeyID...)
	ids := unsafe.String(unsafe.SliceData(text), len(text))
	c.Account, c.KeyID, c.Plan, c.readsBody = ids[:len(id.Account)], ids[len(id.Account):], plan.Name, plan.ReadsBody
	c.hashes = r.Caller(id.Account, subject)
	c.limits = c.room[:0]
	for _, l := range plan.Limits {
		counter, _ := r.Counter(l, c.hashes, nil)
		c.limits = append(c.limits, boundLimit{Limit: l, rule: r.Rule(l, overrides), counter: counter})
	}
	c.credits = r.CreditsOf(plan.Name, c.hashes, account.PursesAt(time.Time{}))
	if c.prepaid = len(c.credits) > 0; len(overrides) > 0 {
		c.routeRules = map[*policy.Limit]*meter.Limit{}
		for _, l := range r.Limits {
			if rule := r.Rule(l, overrides); rule != &l.Rule {
				c.routeRules[l] = rule
			}
		}
	}
	return c
}

// fresh reports whether nothing that c was compiled from has changed. It is asked on every use, so the cache needs no
// invalidation, which ristretto's queued writes could not give in time.
func (c *caller) fresh(r *Rules, now meter.Time) bool {
	if retired := accounts.Retired() + 1; c.checked.Load() != retired {
		if c.account != nil && c.account.Stale() {
			return false
		}
		c.checked.Store(retired)
	}
	return c.rules == r && (c.expires == 0 || now < c.expires)
}
