package decide

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unsafe"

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

// Headers are one response's rate limit headers. Their text lives inside the struct, so that it costs no allocation of
// its own: a Headers is filled in once, and never copied or reused.
type Headers struct {
	values [3]string
	ietf   *[2]string
	digits [48]byte // two amounts of 16 digits, and a Unix second
}

// Set puts the headers in dst, and returns how many there are.
func (h *Headers) Set(dst http.Header) (n int) {
	if v := &h.values; v[0] != "" {
		dst[headerLimit], dst[headerRemaining], dst[headerReset] = v[0:1:1], v[1:2:2], v[2:3:3]
		n += len(v)
	}
	if v := h.ietf; v != nil {
		dst[headerIETF], dst[headerIETFPolicy] = v[0:1:1], v[1:2:2]
		n += len(v)
	}
	return n
}

// Has reports whether Set writes the header with that canonical name.
func (h *Headers) Has(name string) bool {
	switch name {
	case headerLimit, headerRemaining, headerReset:
		return h.values[0] != ""
	case headerIETF, headerIETFPolicy:
		return h.ietf != nil
	}
	return false
}

// Describe fills in h after Admit or Reject. A client is never told of a shadow limit.
func (c *Check) Describe(h *Headers) {
	shown := c.refusing
	for shown < len(c.claims) && c.claims[shown].Limit.Shadow {
		shown++
	}
	if shown == len(c.claims) {
		return
	}
	if c.Rules.Headers.XRateLimit {
		cl, l := &c.claims[shown], c.limits[shown]
		free := h.digits[:0]
		for i, n := range [...]int64{l.Whole(cl.Limit.Capacity()), l.Whole(cl.Remaining), seconds(time.Duration(cl.Reset))} {
			text := strconv.AppendInt(free, n, 10)
			h.values[i], free = unsafe.String(&text[0], len(text)), text[len(text):]
		}
	}
	if c.Rules.Headers.IETF {
		h.ietf = c.ietf()
	}
}

// ietf returns the RateLimit and RateLimit-Policy fields.
func (c *Check) ietf() *[2]string {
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
	return &[2]string{string(status), string(rules)}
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
