package inbound

import (
	"net/http"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// CallMethod reports whether the routed request's path takes JSON-RPC calls, and the method of their route. A WebSocket
// opens with a GET, even to an endpoint whose route says POST.
func CallMethod(c *decide.Check) (method string, rpc bool) {
	if c.Match.JSONRPC && !c.Match.Exempt {
		return c.Method, true
	}
	asPost, err := c.Rules.Match(http.MethodPost, c.Host, c.URL)
	return http.MethodPost, err == nil && asPost.JSONRPC && !asPost.Exempt
}

// StrayCalls is the answer to a request with a body that [HidesCalls].
var StrayCalls = problem.New(http.StatusBadRequest, "This path takes JSON-RPC calls, so a body must be sent with POST.")

// HidesCalls reports whether calls in the routed request's body would go unpriced, though an upstream that ignores the
// method would serve them. A route that names its method, other than GET, is taken to be something else.
func HidesCalls(c *decide.Check) bool {
	if c.Method == http.MethodPost || c.Match.JSONRPC {
		return false
	}
	if c.Method != http.MethodGet && strings.HasPrefix(c.Match.Route.Pattern, c.Method) {
		return false
	}
	_, rpc := CallMethod(c)
	return rpc
}
