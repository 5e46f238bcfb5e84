package decide

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/keyid"
	"github.com/weirmeter/weir/pkg/meter"
)

// An Identity is a caller that the application, not the registry, vouches for.
type Identity struct{ Account, Plan, KeyID, Person string }

// A caller is an identity with its limits compiled. It holds no use, only the way to counters, so dropping one changes
// no verdict. With many keys a request's time goes in fetching memory, so what most requests read of a caller is its
// first two cache lines. Finding it checks a field in each, so that they are fetched at once.
type caller struct {
	// proof is a second hash of the secret, or 0 for a caller that came with no secret.
	proof uint64
	*terms
	lastPeer peerMemo
	first    ownCounter // of the plan's first limit
	// ids is the account and then the key's id. It lies in text, if it fits.
	ids string

	checked     atomic.Uint64 // one more than accounts.Retired, when the account was last seen to be current
	expires     meter.Time    // of a rotated key, or 0
	accountSize uint16
	parsed      bool // the key's id, into keyID
	keyID       keyid.ID
	text        [75]byte

	more     []ownCounter  // of the other limits
	room     [2]ownCounter // backs more, if they fit
	calendar *meter.Calendar
	account  *accounts.Account // nil if not registered
	hashes   charges.Caller
}

// An ownCounter is the way to a caller's counter for one of its plan's limits.
type ownCounter struct {
	// id is 0 if it depends on the request.
	id     meter.CounterID
	handle meter.Handle
}

func (c *caller) counter(i int) *ownCounter {
	if i == 0 {
		return &c.first
	}
	return &c.more[i-1]
}

func (c *caller) names() (account, keyID string) { return c.ids[:c.accountSize], c.ids[c.accountSize:] }

func (c *caller) parsedKeyID() *keyid.ID {
	if c.parsed {
		return &c.keyID
	}
	return nil
}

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
	c.keyID, c.parsed = keyid.Parse(id.KeyID)
	c.more = append(c.room[:0], make([]ownCounter, max(len(c.limits)-1, 0))...)
	for i, l := range c.limits {
		c.counter(i).id, _ = r.Counter(l.Limit, c.hashes, nil)
	}
	return c
}

// fresh reports whether nothing that c was compiled from has changed. It is asked on every use, so the cache needs no
// invalidation, which ristretto's queued writes could not give in time.
func (c *caller) fresh(check *Check) bool {
	if retired := accounts.Retired() + 1; c.checked.Load() != retired {
		if c.account != nil && c.account.Stale() {
			return false
		}
		c.checked.Store(retired)
	}
	return c.rules == check.Rules && (c.expires == 0 || check.time() < c.expires)
}
