// Package api is what every program's --api shares: access, errors, health and metrics. Each program mounts
// its own part of the API on a [Server], from a package below this one, and so links only what that part needs.
package api

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/problem"
)

// A Server is the handler behind --api. Parts may be mounted, one at a time, while it serves.
type Server struct {
	// Admin is where a part registers its operations. Each is guarded: see [Allow].
	Admin huma.API
	Guard *access.Guard

	mux     *http.ServeMux
	log     zerolog.Logger
	metrics *prometheus.Registry
	started atomic.Bool
	hot     atomic.Pointer[map[string]http.Handler]

	mu     sync.Mutex
	checks []check
}

// New returns a server with /healthz, /readyz and /metrics.
func New(tokens access.Tokens, log zerolog.Logger) *Server {
	s := &Server{mux: http.NewServeMux(), log: log, metrics: prometheus.NewRegistry()}
	s.Guard = access.NewGuard(tokens)
	s.Admin = s.newAPI(nil)
	s.HandleHot(nil)
	s.mountHealth()
	s.mountMetrics()
	return s
}

// Started says that every part is mounted. Until then /readyz, and any path not yet mounted, give 503.
func (s *Server) Started() { s.started.Store(true) }

// HandleOpen mounts a handler that anyone may call.
func (s *Server) HandleOpen(pattern string, h http.Handler) { s.route(pattern, access.Open, h) }

// route is the only way on to the mux.
func (s *Server) route(pattern string, class access.Class, h http.Handler) {
	s.mux.Handle(pattern, h)
	s.announce(pattern, class)
}

// announce logs a route. The test of access learns from these lines what each program serves.
func (s *Server) announce(pattern string, class access.Class) {
	s.log.Debug().Str("route", pattern).Stringer("access", class).Msg("serving")
}

// HandleHot mounts the calls that are made for each of an API's requests, by exact path. They skip the mux and the
// admin token, and so check their own method and token.
func (s *Server) HandleHot(byPath map[string]http.Handler) {
	s.hot.Store(&byPath)
	for path := range byPath {
		s.announce(path, access.Gateway)
	}
}

var (
	errStarting = problem.New(http.StatusServiceUnavailable, "Weir is starting.")
	errNoRoute  = problem.New(http.StatusNotFound, "This program serves no such call.")
	errMethod   = problem.New(http.StatusMethodNotAllowed, "The path takes other methods: see the Allow header.")
)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h := (*s.hot.Load())[r.URL.Path]; h != nil {
		h.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	started := s.started.Load()
	switch h, pattern := s.mux.Handler(r); {
	case pattern != "":
		s.mux.ServeHTTP(w, r)
	case !started:
		errStarting.Write(w)
	default:
		h.ServeHTTP(headersOnly{w}, r) // The mux works out Allow, but answers in plain text.
		if w.Header().Get("Allow") != "" {
			errMethod.Write(w)
		} else {
			errNoRoute.Write(w)
		}
	}
}

type headersOnly struct{ http.ResponseWriter }

func (headersOnly) WriteHeader(int)             {}
func (headersOnly) Write(p []byte) (int, error) { return len(p), nil }
