package decide

import (
	"errors"
	"strings"

	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/policy"
)

// Key returns the secret in the first of the policy's places that has one, or "".
func (c *Check) Key() (secret string, p *problem.Problem) {
	for _, source := range c.Rules.Identify.Key {
		value, err := c.text(source)
		switch {
		case err != nil:
			return "", unreadable(err)
		case value == "" || value == secret:
		case !c.Rules.Identify.Forward:
			return value, nil
		case secret != "": // the upstream might serve the one that was not charged
			return "", unreadable(errors.New("the request has two different API keys"))
		default:
			secret = value
		}
	}
	return secret, nil
}

func bearerToken(authorization string) string {
	const scheme = "Bearer"
	n := len(scheme)
	if len(authorization) <= n || authorization[n] > ' ' || authorization[:n] != scheme && !strings.EqualFold(authorization[:n], scheme) {
		return ""
	}
	return strings.TrimSpace(authorization[n:])
}

// StripKey takes every place where a key may be out of the request's headers and query, unless the policy forwards
// keys. It reports whether the query changed. Match.Rewrite does the same for the path.
func (c *Check) StripKey() (queryChanged bool) {
	if c.Rules.Identify.Forward {
		return false
	}
	for i := range c.Rules.Identify.Key {
		switch source := &c.Rules.Identify.Key[i]; source.Kind {
		case policy.Header:
			if c.Header[source.Name] != nil { // a look costs less than a delete
				delete(c.Header, source.Name)
			}
		case policy.Bearer:
			for _, value := range c.Header["Authorization"] {
				if bearerToken(value) != "" {
					delete(c.Header, "Authorization")
				}
			}
		case policy.Query:
			var kept []string
			for piece := range strings.SplitSeq(c.URL.RawQuery, "&") {
				if hasParameter(piece, source.Name) {
					queryChanged = true
				} else {
					kept = append(kept, piece)
				}
			}
			c.URL.RawQuery = strings.Join(kept, "&")
		}
	}
	return queryChanged
}
