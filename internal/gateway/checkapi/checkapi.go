// Package checkapi serves the enforcer's calls on --api: /v1/check, /v1/settle and /v1/forward-auth. They are made for
// each of an API's requests, so they are plain handlers, which Describe adds to the OpenAPI document.
package checkapi

import (
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/weirmeter/weir/internal/clientip"
	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/problem"
)

// An API guards the calls, and answers them with 503 until it has a gateway.
type API struct {
	token    gateway.Token
	loopback bool
	gateway  atomic.Pointer[gateway.Gateway]
}

// New returns the API for a listener bound to address. With no token, it serves only on loopback.
func New(token gateway.Token, address string) *API {
	return &API{token: token, loopback: clientip.Parse(address).IsLoopback()}
}

// Serve starts answering through g.
func (a *API) Serve(g *gateway.Gateway) { a.gateway.Store(g) }

type handler func(*gateway.Gateway, http.ResponseWriter, *http.Request)

// Handlers returns the calls by path.
func (a *API) Handlers() map[string]http.Handler {
	byPath := map[string]http.Handler{
		"/v1/check":  a.guard(a.fromApplication(check)),
		"/v1/settle": a.guard(a.fromApplication(settle)),
		refusalPath:  a.guard(unwrapRefusal),
	}
	for _, f := range forwarders {
		byPath[f.path] = a.guard(f.serve)
	}
	return byPath
}

// A wrong token gets 403, so that a 401 is always about the client's key.
var (
	wrongToken = problem.New(http.StatusForbidden, "Send WEIR_CHECK_TOKEN in the Weir-Token header.")
	needsToken = problem.New(http.StatusForbidden, "WEIR_CHECK_TOKEN is not set, so this call is served only on a loopback --api, by a loopback Host, and not to a browser.")
	notPost    = problem.New(http.StatusMethodNotAllowed, "This call takes POST.")
	starting   = problem.New(http.StatusServiceUnavailable, "Weir is starting.")
)

func (a *API) guard(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch g := a.gateway.Load(); {
		case a.token != "" && !a.token.Matches(r.Header["Weir-Token"]):
			wrongToken.Write(w)
		case a.token == "" && (!a.loopback || !isLoopback(r.Host)):
			needsToken.Write(w)
		case g == nil:
			w.Header().Set("Retry-After", "1")
			starting.Write(w)
		default:
			next(g, w, r)
		}
	})
}

// isLoopback is false for a page that has pointed its own name at this machine.
func isLoopback(host string) bool {
	name, _, _ := strings.Cut(host, ":")
	return strings.EqualFold(name, "localhost") || clientip.Parse(host).IsLoopback()
}

// fromApplication turns away other sites' pages. Forward-auth cannot, since it is passed the headers of browsers, but
// it needs headers that no such page may send.
func (a *API) fromApplication(next handler) handler {
	crossOrigin := http.NewCrossOriginProtection()
	return func(g *gateway.Gateway, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			notPost.Write(w)
		case a.token == "" && crossOrigin.Check(r) != nil:
			needsToken.Write(w)
		default:
			next(g, w, r)
		}
	}
}
