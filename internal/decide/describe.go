package decide

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// The names of the headers, in net/http's canonical form.
const (
	headerLimit      = "X-Ratelimit-Limit"
	headerRemaining  = "X-Ratelimit-Remaining"
	headerReset      = "X-Ratelimit-Reset"
	headerIETF       = "Ratelimit"
	headerIETFPolicy = "Ratelimit-Policy"
)

var numberHeaders = [...]string{headerLimit, headerRemaining, headerReset}

// Described says which rate limit headers a response has.
type Described policy.Headers

// Has reports whether the header with that canonical name is one of them.
func (d Described) Has(name string) bool {
	switch name {
	case headerLimit, headerRemaining, headerReset:
		return d.XRateLimit
	case headerIETF, headerIETFPolicy:
		return d.IETF
	}
	return false
}

// shown returns the claim that a client is told of, which is never a shadow limit's, or -1.
//
//go:noinline
func (c *Check) shown() int {
	for i := c.refusing; i < len(c.claims); i++ {
		if !c.claims[i].Limit.Shadow {
			return i
		}
	}
	return -1
}

// Describes returns the headers that Describe sets.
func (c *Check) Describes() Described {
	if c.shown() < 0 {
		return Described{}
	}
	return Described(c.Rules.Headers)
}

// Describe puts the rate limit headers in h, at any time after Admit or Reject. The values lie in v, which
// must be this response's alone.
func (c *Check) Describe(h http.Header, v *[3]string) {
	i := c.shown()
	if i < 0 {
		return
	}
	if c.Rules.Headers.XRateLimit {
		cl, l := &c.claims[i], c.limits[i]
		numbers := [...]int64{l.Whole(cl.Limit.Capacity()), l.Whole(cl.Remaining), seconds(time.Duration(cl.Reset))}
		for j := range numbers {
			v[j] = c.d.numerals.text(numbers[j])
			h[numberHeaders[j]] = v[j : j+1 : j+1]
		}
	}
	if c.Rules.Headers.IETF {
		c.describeIETF(h)
	}
}

func (c *Check) describeIETF(h http.Header) {
	var status, rules []byte
	for i := range c.claims {
		cl, l := &c.claims[i], c.limits[i]
		if cl.Limit.Shadow {
			continue
		}
		if status != nil {
			status, rules = append(status, ", "...), append(rules, ", "...)
		}
		status = fmt.Appendf(status, "%+q;r=%d;t=%d", l.Name, l.Whole(cl.Remaining), max(seconds(cl.Reset.Sub(c.decidedAt())), 0))
		rules = fmt.Appendf(rules, "%+q;q=%d", l.Name, l.Whole(cl.Limit.Max))
		if l.Unit == policy.Concurrent {
			rules = append(rules, `;qu="concurrent-requests"`...)
			continue
		}
		if cl.Limit.Kind != meter.Lifetime {
			rules = fmt.Appendf(rules, ";w=%d", c.window(cl))
		}
		if l.Unit != policy.Requests {
			rules = fmt.Appendf(rules, ";weir-unit=%+q", l.Counts())
		}
	}
	h[headerIETF], h[headerIETFPolicy] = []string{string(status)}, []string{string(rules)}
}

// decidedAt is the instant from which waits are counted.
func (c *Check) decidedAt() meter.Time {
	if c.event.Outcome == events.Admitted {
		return meter.Time(c.event.Time)
	}
	return c.now
}

// window returns the length of a claim's window or period, in seconds.
func (c *Check) window(cl *meter.Claim) int64 {
	if !cl.Limit.Kind.IsQuota() {
		return seconds(cl.Limit.Per)
	}
	period := cl.Calendar.Period(cl.Limit.Kind, meter.Time(c.event.Time))
	return seconds(period.End.Sub(period.Start))
}

// seconds rounds up.
func seconds(d time.Duration) int64 {
	whole := int64(d / time.Second)
	if d%time.Second > 0 {
		whole++
	}
	return whole
}

// Refusal returns the name of the limit that refused, and the seconds until the request would pass.
func (c *Check) Refusal() (limit string, retryAfter int64) {
	return c.event.Limit, max(seconds(c.claims[c.refusing].Reset.Sub(c.now)), 1)
}

// RefusalBody returns the policy's body for the 429.
func (c *Check) RefusalBody() []byte {
	cl, l := &c.claims[c.refusing], c.limits[c.refusing]
	name, retryAfter := c.Refusal()
	c.buf = c.Rules.Refusal.AppendBody(c.buf[:0], &policy.RefusalValues{
		Name:       name,
		Limit:      l.Whole(cl.Limit.Max),
		Remaining:  l.Whole(cl.Remaining),
		Window:     c.window(cl),
		RetryAfter: retryAfter,
		Reset:      seconds(time.Duration(cl.Reset)),
		Time:       c.now.Std(),
		RequestID:  c.RequestID(),
	})
	return c.buf
}

// A Standing is how one limit stands after a decision.
type Standing struct {
	Name           string
	Max, Remaining int64
	// Window is the length of the window or period, and Reset the wait until Remaining rises.
	Window, Reset time.Duration
}

// Standing returns the limit that Describe tells of, or the zero Standing.
func (c *Check) Standing() Standing {
	i := c.shown()
	if i < 0 {
		return Standing{}
	}
	cl, l := &c.claims[i], c.limits[i]
	return Standing{
		Name: l.Name, Max: l.Whole(cl.Limit.Max), Remaining: l.Whole(cl.Remaining),
		Window: time.Duration(c.window(cl)) * time.Second, Reset: max(cl.Reset.Sub(c.decidedAt()), 0),
	}
}

// RequestID returns the id of a request that was turned away, as the ledger and the policy's refusal spell it.
func (c *Check) RequestID() string {
	if c.event.RequestID == 0 { // it was not recorded
		c.event.RequestID = rand.Uint64() | 1
	}
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), c.event.RequestID))
}
