package accounts

import (
	"context"
	"time"
)

// MaxGrace bounds how long a rotated key keeps working.
const MaxGrace = 366 * 24 * time.Hour

// A NewKey is a secret for an account.
type NewKey struct{ Account, Secret string }

// An IssuedKey is a key with its secret, which cannot be had again.
type IssuedKey struct {
	Key
	Secret string
}

// CreateKey adds a key, with a generated secret if k has none. A secret that the account already has gives the
// existing key. One that is another account's, or was revoked or rotated, is a conflict.
func (r *Registry) CreateKey(ctx context.Context, k NewKey) (key IssuedKey, created bool, err error) {
	if k.Secret == "" {
		k.Secret = newSecret()
	}
	s, err := r.commit(ctx, func(s *state, c *change) error {
		size, err := s.planKey(c, k)
		created = created || size > 0
		return err
	})
	if err != nil {
		return IssuedKey{}, false, err
	}
	return s.issued(k.Secret), created, nil
}

func (s *state) issued(secret string) IssuedKey {
	id := digestOf(s.secret, secret).id
	e, _ := s.key(id)
	return IssuedKey{e.key(id), secret}
}

// planKey adds k to c unless it is stored, and returns a bound on its stored size.
func (s *state) planKey(c *change, k NewKey) (size int, err error) {
	if err := checkSecret(k.Secret); err != nil {
		return 0, err
	}
	account := s.account(k.Account)
	if account == nil { // The id is not quoted: with two columns swapped, it is a secret.
		return 0, refuse(ErrNotFound, "the key's account does not exist: create it first")
	}
	if rules := s.policy.Load(); rules == nil || rules.Plans[account.Plan] == nil {
		return 0, refuse(ErrConflict, "account %q is on plan %q, which the policy does not have: set its plan first", account.ID, account.Plan)
	}
	d := digestOf(s.secret, k.Secret)
	switch e, owner := s.key(d.id); {
	case owner == nil:
		c.Keys = append(c.Keys, added(d, k.Account))
		return 80 + escaped(k.Account), nil
	case owner.ID != k.Account || !e.proves(d):
		return 0, refuse(ErrConflict, "the secret is already key %s, of account %q", d.id, owner.ID)
	case e.ends != 0:
		return 0, refuse(ErrConflict, "the secret was key %s, which was revoked or rotated: it cannot be used again", d.id)
	}
	return 0, nil
}

// RevokeKey ends a key at once, and for good. Revoking it again changes nothing.
func (r *Registry) RevokeKey(ctx context.Context, id string) error {
	_, err := r.commit(ctx, func(s *state, c *change) error {
		id, e, err := s.keyNamed(id)
		if err == nil && !e.revoked {
			c.Ends = []keyEnded{{ID: id}}
		}
		return err
	})
	return err
}

// RotateKey replaces a key by one with another secret, which is generated if empty. The old key works for grace more.
// Both have one Subject, so they share their per-key limits.
func (r *Registry) RotateKey(ctx context.Context, id, secret string, grace time.Duration) (IssuedKey, error) {
	if grace < 0 || grace > MaxGrace {
		return IssuedKey{}, refuse(ErrInvalid, "the grace period must be from 0 to %.0fh", MaxGrace.Hours())
	}
	if secret == "" {
		secret = newSecret()
	}
	s, err := r.commit(ctx, func(s *state, c *change) error {
		id, old, err := s.keyNamed(id)
		if err != nil {
			return err
		}
		if _, err := s.planKey(c, NewKey{old.account.Load().ID, secret}); err != nil {
			return err
		}
		switch stored := len(c.Keys) == 0; {
		case stored && old.ends != 0 && s.issued(secret).Subject == old.subject.String():
			return nil // This very rotation has been made.
		case stored:
			return refuse(ErrConflict, "the new secret is already key %s", s.issued(secret).ID)
		case old.ends != 0:
			return refuse(ErrConflict, "key %s was already revoked or rotated", id)
		}
		c.Keys[0].Subject, c.Ends = old.subject, []keyEnded{{ID: id}}
		if grace > 0 {
			c.Ends[0].Expires = c.At.Add(grace)
		}
		return nil
	})
	if err != nil {
		return IssuedKey{}, err
	}
	return s.issued(secret), nil
}

func (s *state) keyNamed(text string) (id keyID, e keyEntry, err error) {
	if err := id.UnmarshalText([]byte(text)); err != nil {
		return id, e, err
	}
	e, account := s.key(id)
	if account == nil {
		return id, e, refuse(ErrNotFound, "there is no key %s", id)
	}
	return id, e, nil
}
