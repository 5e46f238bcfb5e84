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
	sources := c.Rules.Identify.Key
	for i := range sources {
		secret, err := c.text(&sources[i])
		switch {
		case err != nil:
			return "", unreadable(err)
		case secret == "":
		case c.Rules.Identify.Forward:
			return c.onlyKey(secret, sources[i+1:])
		default:
			c.bearer = sources[i].Kind == policy.Bearer
			return secret, nil
		}
	}
	return "", nil
}

// onlyKey returns secret unless the other places have another. The upstream might serve the one that was not charged.
func (c *Check) onlyKey(secret string, others []policy.Source) (string, *problem.Problem) {
	for i := range others {
		switch other, err := c.text(&others[i]); {
		case err != nil:
			return "", unreadable(err)
		case other != "" && other != secret:
			return "", unreadable(errors.New("the request has two different API keys"))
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
	// Hashing can start on this token at once, whereas TrimSpace's must wait for the bytes at both its ends.
	if token := authorization[n+1:]; authorization[n] == ' ' && token != "" && visible(token[0]) && visible(token[len(token)-1]) {
		return token
	}
	return strings.TrimSpace(authorization[n:])
}

func visible(b byte) bool { return '!' <= b && b <= '~' }

// StripKey takes every place where a key may be out of the request's headers and query, unless the policy forwards
// keys. It reports whether the query changed. Match.Rewrite does the same for the path.
func (c *Check) StripKey() (queryChanged bool) {
	if c.Rules.Identify.Forward {
		return false
	}
	for i := range c.Rules.Identify.Key {
		switch source := &c.Rules.Identify.Key[i]; {
		case source.Kind == policy.Bearer && c.bearer:
			delete(c.Header, "Authorization")
		case source.Kind != policy.Header || c.headers.mayHave(source.Name):
			queryChanged = c.strip(source) || queryChanged
		}
	}
	return queryChanged
}

func (c *Check) strip(source *policy.Source) (queryChanged bool) {
	switch source.Kind {
	case policy.Header:
		delete(c.Header, source.Name)
	case policy.Bearer:
		if slices.ContainsFunc(c.authorization(), func(value string) bool { return bearerToken(value) != "" }) {
			delete(c.Header, "Authorization")
		}
	case policy.Query:
		return stripParameter(c.URL, source.Name)
	}
	return false
}

func stripParameter(u *url.URL, name string) (changed bool) {
	pieces := strings.Split(u.RawQuery, "&")
	kept := slices.DeleteFunc(pieces, func(piece string) bool { return hasParameter(piece, name) })
	u.RawQuery = strings.Join(kept, "&")
	return len(kept) < len(pieces)
}
