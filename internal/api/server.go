// Package api is what every program's --api shares: the admin token, errors, health and metrics. Each program mounts
// its own part of the API on a [Server], from a package below this one, and so links only what that part needs.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/problem"
)

const adminScheme = "adminToken"

// A Server is the handler behind --api. Parts may be mounted, one at a time, while it serves.
type Server struct {
	// Admin is where a part registers its operations. Every one needs the admin token.
	Admin huma.API

	mux     *http.ServeMux
	token   []byte // a digest, so that comparing takes as long whatever the length; nil admits nobody
	log     zerolog.Logger
	metrics *prometheus.Registry
	started atomic.Bool
	hot     atomic.Pointer[map[string]http.Handler]

	mu     sync.Mutex
	checks []check
}

// New returns a server with /healthz, /readyz and /metrics. An empty adminToken admits nobody.
func New(adminToken string, log zerolog.Logger) *Server {
	s := &Server{mux: http.NewServeMux(), log: log, metrics: prometheus.NewRegistry()}
	if adminToken != "" {
		digest := sha256.Sum256([]byte(adminToken))
		s.token = digest[:]
	}
	config := huma.DefaultConfig("Weir", "1")
	config.Info.Description = "Rate limits, quotas and usage billing for APIs."
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter must not widen an answer
	config.Transformers = []huma.Transformer{s.explain}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{adminScheme: {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{adminScheme: {}}}
	s.Admin = humago.New(adminMux{s}, config)
	s.HandleHot(nil)
	s.mountHealth()
	s.mountMetrics()
	return s
}

// Started says that every part is mounted. Until then /readyz, and any path not yet mounted, give 503.
func (s *Server) Started() { s.started.Store(true) }

// HandleOpen mounts a handler that the admin token does not guard.
func (s *Server) HandleOpen(pattern string, h http.Handler) { s.mux.Handle(pattern, h) }

// HandleHot mounts the calls that are made for each of an API's requests, by exact path. They skip the mux and the
// admin token, and so check their own method and token.
func (s *Server) HandleHot(byPath map[string]http.Handler) { s.hot.Store(&byPath) }

var (
	errStarting = problem.New(http.StatusServiceUnavailable, "Weir is starting.")
	errNoRoute  = problem.New(http.StatusNotFound, "This program serves no such call.")
	errMethod   = problem.New(http.StatusMethodNotAllowed, "The path takes other methods: see the Allow header.")
	errToken    = problem.New(http.StatusUnauthorized, "Send the admin token as Authorization: Bearer TOKEN.")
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

// adminMux puts the token's check before every route, so that no operation can forget it.
type adminMux struct{ *Server }

func (m adminMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(digest[:], m.token) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			errToken.Write(w)
			return
		}
		if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" { // what curl -d calls any body
			r.Header.Set("Content-Type", "application/json")
		}
		handler(w, r)
	})
}
