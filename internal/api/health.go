package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/problem"
)

const checkTimeout = 2 * time.Second

type check struct {
	needs string
	ready func(context.Context) bool
}

// Require makes /readyz give 503 while ready is false. Anyone may read the answer, which names what is needed.
func (s *Server) Require(needs string, ready func(context.Context) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checks = append(s.checks, check{needs, ready})
}

func (s *Server) mountHealth() {
	s.HandleOpen("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }))
	s.HandleOpen("GET /readyz", http.HandlerFunc(s.readyz))
}

func (s *Server) readyz(w http.ResponseWriter, r *http.Request) {
	if !s.started.Load() {
		errStarting.Write(w)
		return
	}
	s.mu.Lock()
	checks := s.checks
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	for _, c := range checks {
		if !c.ready(ctx) {
			problem.New(http.StatusServiceUnavailable, "Waiting for "+c.needs+".").Write(w)
			return
		}
	}
	_, _ = io.WriteString(w, "ok\n")
}
