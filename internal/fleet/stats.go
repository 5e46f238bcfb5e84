package fleet

import (
	"sync/atomic"
)

// A Reconciler is one process's candidate for the fleet's reconciler. The zero value is ready to Run.
type Reconciler struct{ stats atomic.Pointer[Stats] }

// Stats are a reconciler's figures, from within the last second. A standby's are zero.
type Stats struct {
	Active          bool
	Edges, Counters int
}

// Stats may be called at any time.
func (r *Reconciler) Stats() Stats {
	if s := r.stats.Load(); s != nil {
		return *s
	}
	return Stats{}
}

// publishStats says that the session is active. One that has lost NATS serves nobody, and may have been replaced.
func (s *session) publishStats() {
	if !s.bus.Connected() {
		s.stats.Store(nil)
		return
	}
	counters, edges := s.state.Len()
	s.stats.Store(&Stats{Active: true, Edges: edges, Counters: counters})
}
