package inbound

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// TurnAway words the answer to a request that was not admitted: the problem or, if there is none, the policy's
// refusal. It adds to h, and the body lasts until c is released.
func TurnAway(c *decide.Check, h http.Header, p *problem.Problem) (status int, contentType string, body []byte) {
	values := []string{c.RequestID(), ""}
	h["Weir-Request-Id"] = values[:1:1]
	if p != nil {
		p.Advise(h)
		return p.Status, problem.ContentType, p.Body
	}
	refusal := c.Rules.Refusal
	for name, values := range refusal.Header {
		h[name] = slices.Clone(values)
	}
	_, retryAfter := c.Refusal()
	values[1] = strconv.FormatInt(retryAfter, 10)
	h["Retry-After"] = values[1:]
	return http.StatusTooManyRequests, refusal.ContentType, c.RefusalBody()
}
