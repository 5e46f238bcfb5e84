package enforcer

import (
	"errors"
	"net/http"
)

// handlesPerBlock fills 1,792 bytes, which is all that a lasting request keeps alive of others.
const handlesPerBlock = 20

// A handle is the ResponseWriter that a handler gets. It holds what can outlive the request, and so is never used twice:
// a handler that keeps it, or a header's values, cannot reach another request. The writer behind it is pooled.
type handle struct {
	*writer
	// These back the values of the rate limit headers, and of Weir-Account and Weir-Key-Id.
	limitValues  [3]string
	callerValues [2]string
}

func (e *Enforcer) newWriter(rw http.ResponseWriter, r *http.Request) *writer {
	w, pooled := e.writers.Get().(*writer)
	if !pooled {
		w = &writer{enforcer: e, ownCheck: e.decider.NewCheck()}
	}
	if w.used == handlesPerBlock || w.handles == nil {
		w.handles, w.used = new([handlesPerBlock]handle), 0
	}
	w.ResponseWriter, w.request, w.handle = rw, r, &w.handles[w.used]
	w.handle.writer = w
	w.used++
	return w
}

// detach ends the handler's use of w.
func (w *writer) detach() { w.handle.writer = detached }

// recycle is detach for a writer that nothing else holds.
func (w *writer) recycle() {
	w.detach()
	w.exchange = exchange{}
	w.enforcer.writers.Put(w)
}

// detached stands behind every handle whose handler has returned.
var detached = func() *writer {
	w := &writer{exchange: exchange{ResponseWriter: nowhere{}, request: new(http.Request)}}
	w.response.SetStatus(http.StatusOK)
	return w
}()

type nowhere struct{}

func (nowhere) Header() http.Header { return http.Header{} }
func (nowhere) WriteHeader(int)     {}
func (nowhere) Write([]byte) (int, error) {
	return 0, errors.New("enforcer: write after the handler returned")
}
