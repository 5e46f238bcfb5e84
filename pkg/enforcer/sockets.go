package enforcer

import (
	"maps"
	"slices"
	"sync"

	"github.com/gobwas/ws"
)

// sockets is the set of hijacked connections that are still open.
type sockets struct {
	mu     sync.Mutex
	open   map[*socket]struct{}
	closed bool
}

func (set *sockets) add(s *socket) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.open == nil {
		set.open = map[*socket]struct{}{}
	}
	set.open[s] = struct{}{}
	return !set.closed
}

func (set *sockets) remove(s *socket) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.open, s)
}

// list returns the open sockets. With last, none can be added afterwards.
func (set *sockets) list(last bool) []*socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.closed = set.closed || last
	return slices.Collect(maps.Keys(set.open))
}

const shuttingDown = "The server is shutting down."

func (e *Enforcer) endSockets() {
	var ending sync.WaitGroup
	for _, s := range e.sockets.list(true) {
		ending.Go(func() { s.end(ws.StatusGoingAway, shuttingDown) })
	}
	ending.Wait()
}

// tendSockets records the sockets that last, and ends those of revoked keys: a client that only listens never meets
// another decision.
func (e *Enforcer) tendSockets() {
	for _, s := range e.sockets.list(false) {
		s.recordIfLasting()
		if s.who.secret != "" && e.decider.Revoked(s.who.secret) {
			e.running.Go(func() { s.end(ws.StatusPolicyViolation, "The API key is revoked.") })
		}
	}
}
