package replay

import (
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// A routeKey is all that an event says of its request's route. It holds no text of a client's choosing.
type routeKey struct {
	then            *charges.Rules
	pattern, method string
}

// A routing is the proposed policy's route for a routeKey.
type routing struct {
	*policy.Route
	// samePrices says that the recorded quote still holds.
	samePrices bool
	// newMethods says that the route prices a JSON-RPC method which the recorded one did not list.
	newMethods bool
}

// unrouted is what a path that matches no route costs.
var unrouted = &policy.Route{CU: 1}

func (r *run) route(then *charges.Rules, e *events.Event) routing {
	key := routeKey{then, e.Route, e.Method}
	found, ok := r.routes[key]
	if ok {
		return found
	}
	if found.Route = r.rules.Route(e.Route); found.Route == nil {
		found.Route = r.successor(e.Route, e.Method)
	}
	old := then.Route(e.Route)
	if old == nil {
		old = unrouted
	}
	found.samePrices = old.CU == found.CU && maps.Equal(old.JSONRPC, found.JSONRPC) && (old.JSONRPC == nil) == (found.JSONRPC == nil)
	for name := range found.JSONRPC {
		if _, listed := old.JSONRPC[name]; !listed {
			found.newMethods = true
		}
	}
	r.routes[key] = found
	return found
}

var wildcard = regexp.MustCompile(`\{[^}]*\}`)

// successor returns the route that takes over from a pattern which the proposed policy lacks: the one that matches
// the pattern's own path, with a value for each wildcard that no route spells out.
func (r *run) successor(pattern, method string) *policy.Route {
	words := strings.Fields(pattern)
	if len(words) == 0 {
		return unrouted
	}
	host, path, _ := strings.Cut(words[len(words)-1], "/")
	target, err := url.ParseRequestURI("/" + wildcard.ReplaceAllString(strings.TrimSuffix(path, "{$}"), "~"))
	if err != nil {
		return unrouted
	}
	m, err := r.rules.Match(method, host, target)
	if err != nil {
		return unrouted
	}
	return m.Route
}

// quote prices a recorded request, and reports whether the event holds enough to be sure.
func (r routing) quote(e *events.Event) (cost policy.Cost, known bool) {
	recorded, unlisted := policy.Cost{CU: e.Reserved, Throughput: e.Throughput}, policy.Cost{CU: r.CU, Throughput: r.CU}
	switch {
	case r.samePrices:
		return recorded, true
	case r.JSONRPC == nil:
		return unlisted, true
	case e.Call == "batch":
		return recorded, false
	case e.Call == "" || e.Call == "other":
		return unlisted, !r.newMethods
	}
	if cost, listed := r.JSONRPC[e.Call]; listed {
		return cost, true
	}
	return unlisted, true
}
