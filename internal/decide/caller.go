package decide

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/meter"
)

// An Identity is a caller that the application, not the registry, vouches for.
type Identity struct{ Account, Plan, KeyID, Person string }

// A caller is an identity with its limits compiled. It holds no use, only the way to counters, so dropping one changes
// no verdict. With many keys a request's time goes in fetching memory, so what most requests read of a caller is its
// first two cache lines, which end with the first of its counters.
type caller struct {
	// ids is the account and then the key's id. It lies in text, if it fits.
	ids         string
	accountSize uint16
	text        [46]byte

	// proof is a second hash of the secret, or 0 for a caller that came with no secret.
	proof   uint64
	checked atomic.Uint64 // one more than accounts.Retired, when the account was last seen to be current
	expires meter.Time    // of a rotated key, or 0
	*terms
	lastPeer peerMemo
	counters [4]ownCounter // by the index of limits; more has the rest

	more     []ownCounter
	calendar *meter.Calendar
	account  *accounts.Account // nil if not registered
	hashes   charges.Caller
	_        [24]byte // makes a size that the allocator aligns to a pair of lines
}

// An ownCounter is the way to a caller's counter for one of its plan's limits.
type ownCounter struct {
	// id is 0 if it depends on the request.
	id     meter.CounterID
	handle meter.Handle
}

func (c *caller) counter(i int) *ownCounter {
	if i < len(c.counters) {
		return &c.counters[i]
	}
	return &c.more[i-len(c.counters)]
}

func (c *caller) names() (account, keyID string) { return c.ids[:c.accountSize], c.ids[c.accountSize:] }

func (c *caller) identity() Identity {
	account, keyID := c.names()
	return Identity{account, c.plan, keyID, c.person}
}

// bind compiles a caller, or returns nil if its plan is not in the policy. Per-key limits count by subject.
func (r *Rules) bind(id Identity, subject string, account *accounts.Account) *caller {
	c := &caller{account: account, accountSize: uint16(len(id.Account)), hashes: r.Caller(id.Account, subject)}
	var overrides map[string]int64
	if account != nil {
		c.calendar, overrides, id.Plan = account.Calendar, account.Overrides, cmp.Or(id.Plan, account.Plan)
	}
	if c.terms = r.plans[id.Plan]; c.terms == nil {
		return nil
	}
	if credits := r.CreditsOf(id.Plan, c.hashes, account.PursesAt(time.Time{})); len(credits)+len(overrides)+len(id.Person) > 0 {
		c.terms = r.termsOf(r.Plans[id.Plan], overrides)
		c.credits, c.person = credits, id.Person
	}
	text := append(append(c.text[:0], id.Account...), id.KeyID...)
	c.ids = unsafe.String(unsafe.SliceData(text), len(text))
	c.more = make([]ownCounter, max(len(c.limits)-len(c.counters), 0))
	for i, l := range c.limits {
		c.counter(i).id, _ = r.Counter(l.Limit, c.hashes, nil)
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
