package decide

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/weirmeter/weir/pkg/policy"
)

// text reads one value of the request. Upstreams differ on which of several values counts, so they must agree.
func (c *Check) text(source *policy.Source) (string, error) {
	var values []string
	switch source.Kind {
	case policy.Path, policy.Query:
		return c.urlText(source)
	case policy.Bearer:
		values = c.authorization()
	default:
		values = c.header(source.Name)
	}
	if len(values) == 0 {
		return "", nil
	}
	if len(values) > 1 {
		if err := agree(source, values); err != nil {
			return "", err
		}
	}
	if source.Kind == policy.Bearer {
		return bearerToken(values[0]), nil
	}
	return strings.TrimSpace(values[0]), nil
}

func (c *Check) urlText(source *policy.Source) (string, error) {
	if source.Kind == policy.Path {
		return c.Match.PathValue(source.Name), nil
	}
	return queryValue(c.URL.RawQuery, source.Name)
}

func agree(source *policy.Source, values []string) error {
	for _, other := range values[1:] {
		if other != values[0] {
			return fmt.Errorf("the request has different values for %s", source)
		}
	}
	return nil
}

// hasParameter reports whether any upstream could find the parameter in one &-separated piece of a query. Some
// ignore letter case, and some also split at a semicolon.
func hasParameter(piece, name string) bool {
	for part := range strings.SplitSeq(piece, ";") {
		raw, _, _ := strings.Cut(part, "=")
		if decoded, err := url.QueryUnescape(raw); err == nil && strings.EqualFold(decoded, name) {
			return true
		}
	}
	return false
}

func queryValue(query, name string) (value string, err error) {
	seen := false
	for piece := range strings.SplitSeq(query, "&") {
		if !hasParameter(piece, name) {
			continue
		}
		_, raw, _ := strings.Cut(piece, "=")
		next, err := url.QueryUnescape(raw)
		if err != nil || strings.Contains(piece, ";") {
			return "", fmt.Errorf("the query parameter %s has a bad escape, or is next to a semicolon", name)
		}
		if next = strings.TrimSpace(next); seen && next != value {
			return "", fmt.Errorf("the request has different values for query:%s", name)
		}
		value, seen = next, true
	}
	return value, nil
}

func (c *Check) findPerson() (err error) {
	for i := range c.Rules.Identify.Person {
		if source := &c.Rules.Identify.Person[i]; c.person == "" && err == nil && (source.Kind != policy.Header || c.Rules.TrustedProxies.Contains(c.peerAddr())) {
			c.person, err = c.text(source)
		}
	}
	c.event.Person = c.Rules.Hasher.Text(c.person)
	return err
}
