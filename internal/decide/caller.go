package decide

import (
	"hash/maphash"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// An Identity is a caller that the application, not the registry, vouches for.
type Identity struct{ Account, Plan, KeyID, Person string }

// A caller is an identity with its limits compiled. It holds no use, only the ids of counters, so dropping one
// changes no verdict. It is immutable.
type caller struct {
	// proof is a second hash of the secret, or 0 for a caller that came with no secret. The cache checks neither.
	proof   uint64
	rules   *Rules
	account *accounts.Account // nil if not registered
	expires meter.Time        // of a rotated key, or 0

	limits    []boundLimit // the plan's
	calendar  *meter.Calendar
	readsBody bool
	Identity
	hashes     charges.Caller
	routeRules map[*policy.Limit]*meter.Limit // only those with an override
	room       [2]boundLimit                  // saves most plans a trip to memory
}

// A boundLimit is a limit as it applies to one caller.
type boundLimit struct {
	*policy.Limit
	rule *meter.Limit
	// counter is 0 if it depends on the request.
	counter meter.CounterID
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
	c.readsBody = plan.ReadsBody
	c.hashes = r.Caller(id.Account, subject)
	c.limits = c.room[:0]
	for _, l := range plan.Limits {
		counter, _ := r.Counter(l, c.hashes, nil)
		c.limits = append(c.limits, boundLimit{l, r.Rule(l, overrides), counter})
	}
	if len(overrides) > 0 {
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
	return c.rules == r && (c.account == nil || !c.account.Stale()) && (c.expires == 0 || now < c.expires)
}

// callerCache is keyed by hashes under seeds of this process, so it holds no secret.
type callerCache struct {
	*ristretto.Cache[uint64, *caller]
	slotSeed, proofSeed maphash.Seed
}

func (cc *callerCache) init(size int) (err error) {
	cc.slotSeed, cc.proofSeed = maphash.MakeSeed(), maphash.MakeSeed()
	cc.Cache, err = ristretto.NewCache(&ristretto.Config[uint64, *caller]{
		NumCounters:        10 * int64(size),
		MaxCost:            int64(size),
		BufferItems:        64,
		IgnoreInternalCost: true,
		KeyToHash:          func(slot uint64) (uint64, uint64) { return slot, 0 },
	})
	return err
}

func (cc *callerCache) hashSecret(secret string) (slot, proof uint64) {
	return maphash.String(cc.slotSeed, secret), maphash.String(cc.proofSeed, secret) | 1
}
