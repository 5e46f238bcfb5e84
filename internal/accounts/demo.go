package accounts

import (
	"bytes"
	"context"

	"github.com/weirmeter/weir/pkg/policy"
)

// Demo names the demo's account and its plan.
const Demo = "demo"

// StartDemo stores p, which must have the plan [Demo], with an account and a new key in place of any earlier one. It
// returns the key's secret. If the user has ever stored a policy, it changes nothing and returns "".
func (r *Registry) StartDemo(ctx context.Context, p *policy.Policy) (secret string, err error) {
	secret = newSecret()
	_, err = r.commit(ctx, func(s *state, c *change) error {
		latest := s.latestPolicy()
		if latest != nil && !latest.Demo {
			secret = ""
			return nil
		}
		key := added(digestOf(s.secret, secret), Demo)
		if _, stored := s.key(key.ID); stored != nil {
			return nil
		}
		if latest == nil || !bytes.Equal(latest.Source, p.Source) {
			c.Policy = p.Source
		}
		if s.account(Demo) == nil {
			c.Accounts = []accountChange{{Demo, Terms{Plan: Demo, Timezone: "UTC"}}}
		}
		if subject := s.demoKey.Load(); subject != nil {
			key.Subject = *subject
		}
		c.Demo, c.Keys, c.Ends = true, []keyAdded{key}, s.demoEnds()
		return nil
	})
	return secret, err
}

// EndDemo revokes the demo's key, and any that it was rotated into.
func (r *Registry) EndDemo(ctx context.Context) error {
	_, err := r.commit(ctx, func(s *state, c *change) error {
		c.Ends = s.demoEnds()
		return nil
	})
	return err
}

func (s *state) demoEnds() (ends []keyEnded) {
	if subject := s.demoKey.Load(); subject != nil {
		for id, e := range s.keysOf(Demo) {
			if e.subject == *subject && !e.revoked {
				ends = append(ends, keyEnded{ID: id})
			}
		}
	}
	return ends
}

// onlyDemo reports whether a is the demo's account with no key of the user's, so that nobody needs its plan.
func (s *state) onlyDemo(a *Account) bool {
	subject := s.demoKey.Load()
	if a.ID != Demo || subject == nil {
		return false
	}
	for _, e := range s.keysOf(Demo) {
		if !e.revoked && e.subject != *subject {
			return false
		}
	}
	return true
}
