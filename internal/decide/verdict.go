package decide

import (
	"math/rand/v2"
	"net/http"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// Admit charges every limit or none. It blocks only for a lease, [meter.MaxWait] at most for each.
//
// If it returns neither true nor a problem, a limit refused: the refusal is recorded, and [Check.Refusal] describes it.
// If it returns true, call [Check.Open] next. A Check that was never identified is admitted unbilled.
func (c *Check) Admit() (admitted bool, p *problem.Problem) {
	cfg := &c.d.cfg
	switch {
	case !c.enter():
		return false, closing
	case cfg.Recorder != nil && cfg.Recorder.Full():
		return false, spoolFull
	}
	var decision meter.Decision
	if c.caller != nil && len(c.caller.credits) > 0 {
		decision = c.pay()
	} else {
		decision = c.decide(c.claims)
	}
	if decision.Verdict == meter.Unavailable {
		return false, noLease
	}
	c.event.Time = int64(decision.At)
	noRoom := decision.Verdict != meter.Admitted
	for i := range c.claims {
		noRoom = noRoom || c.claims[i].Refused
	}
	if noRoom {
		return c.review(decision)
	}
	return true, nil
}

func (c *Check) decide(claims []meter.Claim) meter.Decision {
	if decision := c.d.cfg.Edge.Admit(c.time(), claims); decision.Verdict != meter.Pending {
		return decision
	}
	return c.await()
}

// pay decides the request of a caller with credits, which can wait for a lease of its quota and then for one of those.
func (c *Check) pay() meter.Decision {
	payment := charges.Payment{Claims: c.claims, Limits: c.limits}
	decision, paid := payment.Admit(c.caller.credits, c.cost, func(claims []meter.Claim) meter.Decision {
		c.claims = claims
		return c.decide(claims)
	})
	if c.claims, c.limits = payment.Claims, payment.Limits; decision.Verdict == meter.Admitted {
		c.event.Limit = paid
	}
	return decision
}

func (c *Check) await() meter.Decision {
	c.totals.waits.Add(1)
	decided := make(chan meter.Decision, 1)
	c.d.cfg.Edge.Await(c.now, c.claims, func(d meter.Decision) { decided <- d })
	decision := <-decided
	c.now = c.d.cfg.Clock.Now()
	return decision
}

// review ends Admit when some limit had no room. It notes the shadow limits that would have refused, and records a refusal
// by the one of the rest with the longest wait.
func (c *Check) review(decision meter.Decision) (admitted bool, p *problem.Problem) {
	c.refusing, c.shadow = charges.Review(c.claims, c.limits, c.shadow)
	if c.event.Shadow = c.shadow; len(c.shadow) > 0 {
		c.totals.shadowed.Add(1)
	}
	if decision.Verdict != meter.Refused {
		return true, nil
	}
	if decision.At > c.now {
		c.now = min(decision.At, c.d.cfg.Clock.Now()) // or a race for the counter would round the wait up a second
	}
	c.event.Limit = c.limits[c.refusing].Name
	if charges.RefusalStatus(c.limits[c.refusing]) == noCredits.Status {
		return false, noCredits
	}
	c.turnAway(events.Refused, http.StatusTooManyRequests)
	return false, nil
}

// Reject records that the request gets a problem. If its caller is known, Describe then tells how its limits stand.
func (c *Check) Reject(p *problem.Problem) {
	c.event.Time = int64(c.time())
	if p == noCredits {
		c.turnAway(events.Refused, p.Status)
		return
	}
	if p.Status == http.StatusServiceUnavailable {
		c.totals.unavailable.Add(1)
	}
	// These come without end, and from a time when the log can least take them.
	if !c.enter() || p == guessing || p == spoolFull || p == noPolicy {
		c.totals.rejected.Add(1)
		c.mark.set(idle)
	} else {
		c.turnAway(events.Rejected, p.Status)
	}
	if c.caller != nil && len(c.claims) == 0 {
		_ = c.claim(nil) // the limits that can be named without the body are better than none
	}
	for i := range c.claims {
		c.claims[i].Refused = false
		c.d.cfg.Edge.Peek(c.now, &c.claims[i])
	}
}

func (c *Check) turnAway(outcome events.Outcome, status int) {
	if outcome == events.Refused {
		c.totals.refused.Add(1)
	} else {
		c.totals.rejected.Add(1)
	}
	c.event.Outcome, c.event.Status, c.event.RequestID = outcome, uint16(status), rand.Uint64()|1
	c.clientHash()
	c.record()
	c.mark.set(idle) // Close must not wait for the answer to be written
}

// Probe takes the place of Admit, and charges and records nothing. It reports whether every limit has anything left.
func (c *Check) Probe() (room bool) {
	c.event.Time, room = int64(c.time()), true
	for i := range c.claims {
		cl := &c.claims[i]
		c.d.cfg.Edge.Peek(c.now, cl)
		if cl.Remaining <= 0 && !cl.Limit.Shadow && (room || cl.Reset > c.claims[c.refusing].Reset) {
			c.refusing, c.event.Limit, room = i, c.limits[i].Name, false
		}
	}
	return room
}
