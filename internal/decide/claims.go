package decide

import (
	"cmp"
	"fmt"

	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// claim makes a claim on each limit: the route's, then the plan's. After an error, it has those that came before.
func (c *Check) claim(body []byte) error {
	c.event.Call, c.event.Reserved, c.event.Throughput = c.quote.Call, c.quote.CU, c.quote.Throughput
	if err := c.findPerson(); err != nil {
		return err
	}
	for _, l := range c.Match.Limits {
		if err := c.claimOne(l, cmp.Or(c.caller.routeRules[l], &l.Rule), 0, nil, body); err != nil {
			return err
		}
	}
	for i := range c.caller.limits {
		l := &c.caller.limits[i]
		if err := c.claimOne(l.Limit, l.rule, l.counter, &l.handle, body); err != nil {
			return err
		}
	}
	return nil
}

// claimOne works out the counter from the request if it is given as 0.
func (c *Check) claimOne(l *policy.Limit, rule *meter.Limit, counter meter.CounterID, handle *meter.Handle, body []byte) error {
	if c.OnSocket && rule.Kind == meter.Concurrent {
		return nil
	}
	if counter == 0 {
		for _, by := range l.By {
			if err := c.note(by, body); err != nil {
				return err
			}
		}
		c.event.Subjects, handle = c.subjects, nil
		counter, _ = c.Rules.Counter(l, c.caller.hashes, &c.event)
		if c.d.turnsAway(c.now, l, counter) {
			if rule.Shadow { // it may refuse nothing, so it misses this subject
				return nil
			}
			return errCrowded
		}
	}
	c.limits, c.claims = append(c.limits, l), append(c.claims, meter.Claim{})
	cl := &c.claims[len(c.claims)-1]
	cl.Limit, cl.Counter, cl.Handle, cl.Cost, cl.Calendar = rule, counter, handle, l.Amount(c.quote.Cost), c.caller.calendar
	return nil
}

// note puts in the event the hash of what a limit counts by.
func (c *Check) note(by policy.Source, body []byte) (err error) {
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
	for i := range c.caller.limits {
		l := &c.caller.limits[i]
		if !yield(l.Limit) {
			return
		}
	}
}
