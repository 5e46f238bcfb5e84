package decide

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/policy"
)

// Key returns the secret in the first of the policy's places that has one, or "".
func (c *Check) Key() (secret string, p *problem.Problem) {
	for i := range c.Rules.Identify.Key {
		source := &c.Rules.Identify.Key[i]
		value, err := c.text(source)
		switch {
		case err != nil:
			return "", unreadable(err)
		case value == "" || value == secret:
		case !c.Rules.Identify.Forward:
			c.bearer = source.Kind == policy.Bearer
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
			if c.header(source.Name) != nil {
				delete(c.Header, source.Name)
			}
		case policy.Bearer:
			if c.bearer || slices.ContainsFunc(c.authorization(), func(value string) bool { return bearerToken(value) != "" }) {
				delete(c.Header, "Authorization")
			}
		case policy.Query:
			queryChanged = stripParameter(c.URL, source.Name) || queryChanged
		}
	}
	return queryChanged
}

func stripParameter(u *url.URL, name string) (changed bool) {
	pieces := strings.Split(u.RawQuery, "&")
	kept := slices.DeleteFunc(pieces, func(piece string) bool { return hasParameter(piece, name) })
	u.RawQuery = strings.Join(kept, "&")
	return len(kept) < len(pieces)
}
