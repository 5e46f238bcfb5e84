package accounts

import (
	"crypto/subtle"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/pkg/policy"
)

// state is the result of replaying one bucket's changes. One goroutine applies them; any number read.
type state struct {
	bucket time.Time // when the bucket was created, which tells it from a later one of the same name
	secret []byte    // set before the state is shared

	// loaded says that the state has caught up. Until then no policy is compiled, since only the last one matters.
	loaded bool
	// broken is why a change could not be applied. No later one may be, and it must not be tried twice.
	broken error
	log    zerolog.Logger

	position atomic.Pointer[position]
	policy   atomic.Pointer[policy.Policy]
	policies atomic.Pointer[[]PolicyVersion]
	demoKey  atomic.Pointer[keyID] // the subject of the demo's keys
	accounts sync.Map              // id to *slot
	keys     [64]keyShard
	// linksEnded has an int64 for each account, registered or not, whose links were ever ended.
	linksEnded sync.Map
}

// position is how far a state has come.
type position struct {
	changes, revision uint64
	at                time.Time
	passed            chan struct{} // closed when the state moves on
}

// A slot holds an account's latest snapshot, and the ids of its keys.
type slot struct {
	atomic.Pointer[Account]
	keys atomic.Pointer[[]keyID] // only appended to
}

func (s *slot) keyIDs() []keyID {
	if s == nil || s.keys.Load() == nil {
		return nil
	}
	return *s.keys.Load()
}

func (s *slot) replace(next *Account) {
	if old := s.Swap(next); old != nil {
		old.retire()
	}
}

type keyShard struct {
	sync.RWMutex
	byID map[keyID]keyEntry
}

// keyEntry is a Key in 48 bytes, for tables of millions.
type keyEntry struct {
	account       *slot
	created, ends int64
	proof         [10]byte
	subject       keyID
	revoked       bool // at ends
}

func (e keyEntry) key(id keyID) Key {
	k := Key{ID: id.String(), Subject: e.subject.String(), Account: e.account.Load().ID, Created: time.Unix(0, e.created).UTC()}
	if ends := time.Unix(0, e.ends).UTC(); e.revoked {
		k.Revoked = ends
	} else if e.ends != 0 {
		k.Expires = ends
	}
	return k
}

func (e keyEntry) proves(d digest) bool {
	return subtle.ConstantTimeCompare(e.proof[:], d.proof[:]) == 1
}

func newState(bucket time.Time, log zerolog.Logger) *state {
	s := &state{bucket: bucket, log: log}
	s.position.Store(&position{passed: make(chan struct{})})
	s.policies.Store(new([]PolicyVersion))
	for i := range s.keys {
		s.keys[i].byID = map[keyID]keyEntry{}
	}
	return s
}

func (s *state) shard(id keyID) *keyShard { return &s.keys[int(id[0])%len(s.keys)] }

// key returns an entry with a snapshot of its account. Both are read under one lock, and a key is ended before its
// account's snapshot is replaced. So an entry that is out of date always comes with a snapshot that goes stale.
func (s *state) key(id keyID) (keyEntry, *Account) {
	shard := s.shard(id)
	shard.RLock()
	defer shard.RUnlock()
	e, ok := shard.byID[id]
	if !ok {
		return e, nil
	}
	return e, e.account.Load()
}

func (s *state) putKey(id keyID, e keyEntry) {
	shard := s.shard(id)
	shard.Lock()
	defer shard.Unlock()
	shard.byID[id] = e
}

// keysOf yields an account's keys, or with "" those of all.
func (s *state) keysOf(account string) iter.Seq2[keyID, keyEntry] {
	if account == "" {
		return s.allKeys()
	}
	return func(yield func(keyID, keyEntry) bool) {
		for _, id := range s.slot(account).keyIDs() {
			if e, _ := s.key(id); !yield(id, e) {
				return
			}
		}
	}
}

func (s *state) allKeys() iter.Seq2[keyID, keyEntry] {
	return func(yield func(keyID, keyEntry) bool) {
		each := func(shard *keyShard) bool {
			shard.RLock()
			defer shard.RUnlock()
			for id, e := range shard.byID {
				if !yield(id, e) {
					return false
				}
			}
			return true
		}
		for i := 0; i < len(s.keys) && each(&s.keys[i]); i++ {
		}
	}
}

func (s *state) slot(id string) *slot {
	found, _ := s.accounts.Load(id)
	slot, _ := found.(*slot)
	return slot
}

func (s *state) account(id string) *Account {
	if slot := s.slot(id); slot != nil {
		return slot.Load()
	}
	return nil
}

func (s *state) allAccounts() iter.Seq[*Account] {
	return func(yield func(*Account) bool) {
		s.accounts.Range(func(_, v any) bool { return yield(v.(*slot).Load()) })
	}
}

// latestPolicy returns nil when none is stored.
func (s *state) latestPolicy() *PolicyVersion {
	if all := *s.policies.Load(); len(all) > 0 {
		return &all[len(all)-1]
	}
	return nil
}

// compilePolicy puts in force the latest policy that this version of Weir can read.
func (s *state) compilePolicy() {
	for _, v := range slices.Backward(*s.policies.Load()) {
		p, err := v.Compile()
		if err == nil {
			s.policy.Store(p)
			return
		}
		s.log.Error().Err(err).Msg("cannot read a stored policy; using the one before it")
	}
}

func (s *state) apply(c *change) error {
	if s.secret == nil {
		s.secret = c.Secret
	}
	if c.Policy != nil {
		all := *s.policies.Load()
		all = append(all, PolicyVersion{len(all) + 1, c.At, c.Policy, c.Demo})
		s.policies.Store(&all)
		if s.loaded {
			s.compilePolicy()
		}
	}
	for _, a := range c.Accounts {
		next, err := s.account(a.ID).with(a.ID, Version{c.At, a.Terms})
		if err != nil {
			return err
		}
		if existing := s.slot(a.ID); existing != nil {
			existing.replace(next)
			continue
		}
		fresh := new(slot)
		fresh.Store(next)
		s.accounts.Store(a.ID, fresh)
	}
	for _, k := range c.Keys {
		e := keyEntry{account: s.slot(k.Account), created: c.At.UnixNano(), subject: k.Subject}
		if e.account == nil || copy(e.proof[:], k.Proof) != len(e.proof) {
			return fmt.Errorf("key %s is damaged", k.ID)
		}
		if e.subject == (keyID{}) {
			e.subject = k.ID
		}
		s.putKey(k.ID, e)
		e.account.keys.Store(new(append(e.account.keyIDs(), k.ID)))
		if c.Demo {
			subject := e.subject
			s.demoKey.Store(&subject)
		}
	}
	for _, end := range c.Ends {
		e, account := s.key(end.ID)
		if account == nil {
			return fmt.Errorf("key %s is ended before it is added", end.ID)
		}
		if e.revoked = end.Expires.IsZero(); e.revoked {
			e.ends = c.At.UnixNano()
		} else {
			e.ends = end.Expires.UnixNano()
		}
		s.putKey(end.ID, e)
		e.account.replace(account.clone())
	}
	for _, up := range c.TopUps {
		slot := s.slot(up.Account)
		if slot == nil {
			return fmt.Errorf("top-up %q comes before its account", up.ID)
		}
		next := slot.Load().clone()
		up.At = c.At
		next.TopUps = append(next.TopUps, up.TopUp)
		slot.replace(next)
	}
	for _, account := range c.LinkEnds {
		s.linksEnded.Store(account, max(s.linksEndedOf(account)+1, c.At.UnixMicro()))
	}
	return nil
}

// advance applies the value stored at a revision, which must be the next change.
func (s *state) advance(name string, value []byte, revision uint64) error {
	at := s.position.Load()
	if revision <= at.revision {
		return nil
	}
	if want := changeName(at.changes + 1); name != want {
		return fmt.Errorf("the registry holds %q where %q belongs", name, want)
	}
	c, err := decodeChange(value)
	if err == nil {
		err = s.apply(c)
	}
	if err != nil {
		s.broken = fmt.Errorf("cannot read %s of the registry: %w", name, err)
		return s.broken
	}
	s.position.Store(&position{at.changes + 1, revision, c.At, make(chan struct{})})
	close(at.passed)
	return nil
}

// retire makes every snapshot stale, once another state has taken over.
func (s *state) retire() {
	for a := range s.allAccounts() {
		a.retire()
	}
	close(s.position.Load().passed)
}
