package decide

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/meter"
)

// IdentifyKey names the caller by a key's secret, which may be empty. On a public route, a request whose key is no
// good goes on with no caller.
func (c *Check) IdentifyKey(ctx context.Context, secret string) *problem.Problem {
	if !c.enter() {
		return closing
	}
	who, p := c.findKey(ctx, secret)
	return c.identified(who, p)
}

// IdentifyAs names the caller on the application's word.
func (c *Check) IdentifyAs(id Identity) *problem.Problem {
	if !c.enter() {
		return closing
	}
	person := id.Person
	id.Person = ""
	who, p := c.findNamed(id)
	if p != nil {
		return p // the application's fault, which a public route must not hide
	}
	c.identified(who, nil)
	c.person = person
	return nil
}

// IdentifyNobody is for a request that names no caller. It returns why, unless the route is public.
func (c *Check) IdentifyNobody(why *problem.Problem) *problem.Problem { return c.identified(nil, why) }

func (c *Check) identified(who *caller, p *problem.Problem) *problem.Problem {
	if who == nil {
		if !c.Match.Public {
			return p
		}
		who = &c.Rules.anonymous
	}
	c.caller, c.person, c.event.Plan = who, who.person, who.plan
	c.event.Account, c.event.KeyID = who.names()
	c.event.ParsedKeyID = who.parsedKeyID()
	if c.ReadsBody() {
		c.forgetTime()
		c.mark.set(idle) // Close must not wait for a slow client
	}
	return nil
}

// Caller returns the account and the key's id, which are empty for a request with no caller.
func (c *Check) Caller() (account, keyID string) { return c.event.Account, c.event.KeyID }

func (c *Check) findKey(ctx context.Context, secret string) (*caller, *problem.Problem) {
	if secret == "" {
		return nil, noKey
	}
	cache := &c.d.callers
	slot, proof := maphash.String(cache.slotSeed, secret), maphash.String(cache.proofSeed, secret)|1
	if who := cache.find(slot, func(who *caller) bool { return who.proof == proof && who.fresh(c) }); who != nil {
		return who, nil
	}
	return c.learnKey(ctx, secret, slot, proof)
}

// learnKey is findKey for a secret whose caller is not in the cache.
func (c *Check) learnKey(ctx context.Context, secret string, slot, proof uint64) (*caller, *problem.Problem) {
	address := c.clientHash()
	slowed := c.d.guesses.slowed(address, c.time())
	who, err := c.lookUp(ctx, secret, !slowed)
	switch {
	case errors.Is(err, accounts.ErrKeyRevoked):
		return nil, badKey
	case errors.Is(err, accounts.ErrKeyUnknown) && slowed:
		return nil, guessing
	case errors.Is(err, accounts.ErrKeyUnknown):
		c.d.guesses.add(address, proof, c.time())
		return nil, badKey
	case err != nil || who == nil: // a registered account's plan is missing only while this edge's policy is behind
		return nil, Unverified
	}
	who.proof = proof
	c.d.callers.Set(slot, who, 1)
	return who, nil
}

// lookUp compiles the caller with that secret. With verify, it asks the fleet before it calls a key unknown.
func (c *Check) lookUp(ctx context.Context, secret string, verify bool) (*caller, error) {
	mirror := c.d.cfg.Mirror
	if mirror == nil {
		id, ok := c.d.cfg.Keys[secret]
		if !ok {
			return nil, accounts.ErrKeyUnknown
		}
		if id.KeyID == "" {
			id.KeyID = fmt.Sprintf("key_%016x", c.Rules.Hasher.Key("", secret))
		}
		return c.Rules.bind(id, id.KeyID, nil), nil
	}
	key, account, err := mirror.Lookup(secret, c.time().Std())
	if verify && errors.Is(err, accounts.ErrKeyUnknown) {
		key, account, err = mirror.Verify(ctx, secret, c.time().Std())
		c.forgetTime()
	}
	if err != nil {
		return nil, err
	}
	who := c.Rules.bind(Identity{Account: account.ID, KeyID: key.ID}, key.Subject, account)
	if who != nil && !key.Expires.IsZero() {
		who.expires = meter.TimeOf(key.Expires)
	}
	return who, nil
}

func (c *Check) findNamed(id Identity) (*caller, *problem.Problem) {
	var account *accounts.Account
	if mirror := c.d.cfg.Mirror; mirror != nil {
		account = mirror.Account(id.Account)
	}
	cache := &c.d.callers
	slot := maphash.Comparable(cache.slotSeed, id)
	want := id
	if id.Plan == "" && account != nil {
		want.Plan = account.Plan
	}
	if who := cache.find(slot, func(who *caller) bool {
		return who.proof == 0 && who.identity() == want && who.account == account && who.fresh(c)
	}); who != nil {
		return who, nil
	}
	err := accounts.CheckID(id.Account)
	if err == nil && id.KeyID != "" && accounts.CheckID(id.KeyID) != nil {
		err = fmt.Errorf("the KeyID must be printable text of at most %d bytes", accounts.MaxIDLength)
	}
	if err == nil {
		if who := c.Rules.bind(id, id.KeyID, account); who != nil {
			cache.Set(slot, who, 1)
			return who, nil
		}
		err = fmt.Errorf("account %q is on plan %.60q, which the policy does not have", id.Account, id.Plan)
	}
	c.d.warn.Error().Err(err).Msg("Identify returned a caller that cannot be served")
	return nil, badIdentity
}

// Revoked reports whether a secret that once named a caller no longer does.
func (d *Decider) Revoked(secret string) bool {
	if d.cfg.Mirror == nil {
		return false
	}
	_, _, err := d.cfg.Mirror.Lookup(secret, d.cfg.Clock.Now().Std())
	return err != nil
}

// SetPerson names the end user of an identified request, on the word of whoever asks for the decision.
func (c *Check) SetPerson(person string) { c.person = person }
