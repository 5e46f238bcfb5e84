package enforcer

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/weircost"
)

// A writer stands between a handler and its client. It adds the rate limit headers, takes out Weir-Cost, and notes the status.
type writer struct {
	exchange
	enforcer *Enforcer
	ownCheck *decide.Check
	// handles are for this request and the writer's next ones.
	handles *[handlesPerBlock]handle
	used    int
}

// exchange is the part of a writer that starts from zero.
type exchange struct {
	http.ResponseWriter
	request  *http.Request
	check    *decide.Check // ownCheck, while it is open
	socket   *socket       // nil unless the request asks for an upgrade or is hijacked
	response decide.Response
	handle   *handle
	// fields is the size of the header as it was sent.
	fields      int32
	limits      decide.Described
	trustStatus bool
}

// TrustStatus is for a handler that goes on when its client hangs up, so that its 5xx is always a true failure.
func (w *writer) TrustStatus() {
	if w != detached {
		w.trustStatus = true
	}
}

// commit makes h the final header.
func (w *writer) commit(h http.Header, status int) {
	if len(h) > 0 {
		w.scrub(h)
	}
	if w.check != nil {
		w.check.Describe(h, &w.handle.limitValues)
	}
	w.fields = int32(len(h))
	// A handler whose context was cancelled usually fails, and hanging up must not make a request free.
	if status >= http.StatusInternalServerError && !w.trustStatus && w.request.Context().Err() == context.Canceled {
		status = decide.StatusAbandoned
	}
	w.response.SetStatus(status)
}

// scrub takes the cost out of h, with any trace of it and any other copy of the rate limit headers.
func (w *writer) scrub(h http.Header) {
	var header, trailer []string
	for key, values := range h {
		if key == "" || !strings.ContainsRune("WwXxRrTt", rune(key[0])) {
			continue
		}
		name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix)
		switch name = http.CanonicalHeaderKey(name); {
		case name == "Trailer":
			inbound.RemoveTokens(h, key, values, func(token string) bool {
				token = http.CanonicalHeaderKey(token)
				return token == weircost.Header || w.limits.Has(token)
			})
		case name == weircost.Header && isTrailer:
			trailer = values
			delete(h, key)
		case name == weircost.Header:
			header = values
			delete(h, key)
		case w.limits.Has(name) && (isTrailer || key != name || w.response.Status() == 0):
			delete(h, key)
		}
	}
	for _, lines := range [...][]string{header, trailer} {
		if len(lines) > 0 {
			w.response.AddCost(lines)
		}
	}
}

// begin commits the header that the underlying writer is about to send by itself.
func (w *writer) begin() {
	if w.response.Status() == 0 {
		w.commit(w.Header(), http.StatusOK)
	}
}

func (w *writer) WriteHeader(status int) {
	switch {
	case w.response.Status() != 0:
	case status >= http.StatusOK || status == http.StatusSwitchingProtocols:
		w.commit(w.Header(), status)
	default:
		w.scrub(w.Header())
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.begin()
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps the server's sendfile. A source that fails before its first byte leaves the status open.
func (w *writer) ReadFrom(r io.Reader) (n int64, err error) {
	if w.response.Status() == 0 {
		const sniffed = 512 // what the server reads for a Content-Type
		if n, err = io.Copy(struct{ io.Writer }{w}, io.LimitReader(r, sniffed)); err != nil || n < sniffed {
			return n, err
		}
	}
	more, err := io.Copy(w.ResponseWriter, r)
	return n + more, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	w.begin()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// CloseNotify is for Gin, whose streaming asserts it.
func (w *writer) CloseNotify() <-chan bool {
	gone := make(chan bool, 1)
	context.AfterFunc(w.request.Context(), func() { gone <- true })
	return gone
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish runs when the handler has returned or panicked.
func (w *writer) finish(returned bool) {
	h := w.Header()
	switch {
	case w.socket != nil && w.socket.Conn != nil:
		w.scrub(h)
		if !returned {
			_ = w.socket.Close() // the server does not close a hijacked connection
		}
		w.detach()
		w.socket.release()
		return
	case w.response.Status() != 0:
		if len(h) != int(w.fields) || h[weircost.Header] != nil {
			w.scrub(h)
		}
	case returned:
		w.commit(h, http.StatusOK)
	default:
		w.commit(h, http.StatusInternalServerError)
	}
	if w.settle() {
		w.recycle()
	} else {
		w.detach()
	}
}

// settle finishes the check. It returns false if the enforcer's Close came first, which may still be reading the response.
func (w *writer) settle() bool {
	c := w.check
	w.check = nil
	return c == nil || c.Finish()
}
