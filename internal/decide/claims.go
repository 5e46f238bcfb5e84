package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// claim makes a claim on each limit: the route's, then the plan's. After an error, it has those that came before.
func (c *Check) claim(body []byte) error {
	c.event.Reserved, c.event.Throughput = c.cost.CU, c.cost.Throughput
	if c.person != "" || len(c.Rules.Identify.Person)+len(c.Match.Limits) > 0 {
		if err := c.claimRoute(body); err != nil {
			return err
		}
	}
	who := c.caller
	for i := range who.limits {
		if l, own := &who.limits[i], who.counter(i); own.id != 0 && !c.skips(l.rule) {
			c.addClaim(l.Limit, l.rule, own.id, &own.handle)
		} else if err := c.claimNamed(l.Limit, l.rule, body); err != nil {
			return err
		}
	}
	return nil
}

// claimRoute finds the person, and makes the claims on the route's limits.
func (c *Check) claimRoute(body []byte) error {
	if err := c.findPerson(); err != nil {
		return err
	}
	for _, l := range c.Match.Limits {
		if err := c.claimNamed(l, cmp.Or(c.caller.routeRules[l], &l.Rule), body); err != nil {
			return err
		}
	}
	return nil
}

// claimNamed makes a claim on the counter that the request names.
func (c *Check) claimNamed(l *policy.Limit, rule *meter.Limit, body []byte) error {
	if c.skips(rule) {
		return nil
	}
	for i := range l.By {
		if err := c.note(&l.By[i], body); err != nil {
			return err
		}
	}
	switch counter, _ := c.Rules.Counter(l, c.caller.hashes, &c.event); {
	case !c.d.turnsAway(c.time(), l, counter):
		c.addClaim(l, rule, counter, nil)
	case !rule.Shadow: // which may refuse nothing, so it misses this subject
		return errCrowded
	}
	return nil
}

func (c *Check) skips(rule *meter.Limit) bool { return c.OnSocket && rule.Kind == meter.Concurrent }

// addClaim writes over an earlier request's claim. The edge fills in the answer before anything reads it.
func (c *Check) addClaim(l *policy.Limit, rule *meter.Limit, counter meter.CounterID, handle *meter.Handle) {
	n := len(c.claims)
	if n >= min(cap(c.claims), cap(c.limits)) {
		c.growClaims()
	}
	c.claims, c.limits = c.claims[:n+1], c.limits[:n+1]
	cl := &c.claims[n]
	cl.Counter, cl.Cost, cl.Refused = counter, l.Amount(c.cost), false
	c.limits[n], cl.Limit, cl.Handle, cl.Calendar = l, rule, handle, nil
	if rule.Kind.IsQuota() {
		cl.Calendar = c.caller.calendar
	}
}

// growClaims is rare, and kept out of the request's code.
//
//go:noinline
func (c *Check) growClaims() { c.claims, c.limits = slices.Grow(c.claims, 1), slices.Grow(c.limits, 1) }

// note puts in the event the hash of what a limit counts by.
func (c *Check) note(by *policy.Source, body []byte) (err error) {
	switch by.Kind {
	case policy.IP:
		c.clientHash()
		return nil
	case policy.Key, policy.Account, policy.Global, policy.Person:
		return nil
	}
	for _, s := range c.subjects {
		if s.By == by.String() {
			return nil
		}
	}
	var hash uint64
	if by.Kind == policy.JSON {
		hash, err = c.field(by.Name, body)
	} else {
		var text string
		text, err = c.text(by)
		hash = c.Rules.Hasher.Text(text)
	}
	c.subjects = append(c.subjects, events.Subject{By: by.String(), Hash: hash})
	c.event.Subjects = c.subjects
	return err
}

func (c *Check) field(name string, body []byte) (hash uint64, err error) {
	if c.buf, err = payload.AppendField(c.buf[:0], body, name); err != nil || len(body) == 0 {
		return 0, err
	}
	// Some frameworks merge the query into the body's fields, and let it win.
	if twin, err := queryValue(c.URL.RawQuery, name); err != nil || twin != "" && twin != string(c.buf) {
		return 0, fmt.Errorf("the query and the body have different values for %s", name)
	}
	return c.Rules.Hasher.Bytes(c.buf), nil
}

// Limits yields the limits of an identified request: the route's, then the plan's.
func (c *Check) Limits(yield func(*policy.Limit) bool) {
	for _, l := range c.Match.Limits {
		if !yield(l) {
			return
		}
	}
	for _, l := range c.caller.limits {
		if !yield(l.Limit) {
			return
		}
	}
}
