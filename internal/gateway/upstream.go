package gateway

import (
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/pkg/policy"
)

// braces are escaped since Caddy would expand a client's {placeholder} in the query.
var braces = strings.NewReplacer("{", "%7B", "}", "%7D")

// upstreamURI returns the path and query that the upstream is to get, or "" for the client's own. It fails if the key
// would reach the upstream, or a rewrite would not.
func (g *Gateway) upstreamURI(c *decide.Check, q *Question) (string, *problem.Problem) {
	for _, source := range c.Rules.Identify.Key {
		name := source.Name
		if source.Kind == policy.Bearer {
			name = "Authorization"
		} else if source.Kind != policy.Header {
			continue
		}
		if q.Strips != nil && !c.Rules.Identify.Forward && c.Header[name] != nil && !q.Strips(name) {
			return "", g.lacks(c, q, "the header "+name+" kept from the upstream")
		}
	}
	switch queryChanged := c.StripKey(); {
	case !c.Match.Rewrite(c.URL) && !queryChanged:
		return "", nil
	case !q.Asker.Rewrites:
		return "", g.lacks(c, q, "its path or query rewritten for the upstream")
	case q.Asker.LosesSlashes && strings.Contains(strings.ToUpper(c.URL.RawPath), "%2F"):
		return "", g.lacks(c, q, "an escaped slash kept in its rewritten path")
	}
	return braces.Replace(c.URL.RequestURI()), nil
}
