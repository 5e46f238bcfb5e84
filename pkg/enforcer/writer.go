package enforcer

import (
	"context"
	"io"
	"net/http"

	"github.com/weirmeter/weir/internal/weircost"
)

// A writer is the handler's ResponseWriter. It is never pooled: a framework may go on writing to it after the handler has
// returned, and that must reach the same client.
type writer struct {
	http.ResponseWriter
	*exchange
	// sent says that the header has gone. Writes then leave the exchange alone, even one that races with the handler's return.
	sent bool
}

// TrustStatus is for a handler that goes on when its client hangs up, so that its 5xx is always a true failure.
func (w *writer) TrustStatus() {
	if w.exchange != over {
		w.trustStatus = true
	}
}

// begin commits the header that the underlying writer is about to send by itself.
func (w *writer) begin() {
	if w.pending() {
		w.send(http.StatusOK)
	}
}

func (w *writer) pending() bool { return !w.sent && w.response.Status() == 0 }

func (w *writer) send(status int) {
	w.commit(w.Header(), status)
	w.sent = true
}

func (w *writer) WriteHeader(status int) {
	switch {
	case !w.pending():
	case status >= http.StatusOK || status == http.StatusSwitchingProtocols:
		w.send(status)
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
	if w.pending() {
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
	if inner, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok && w.exchange == over {
		return inner.CloseNotify()
	}
	gone := make(chan bool, 1)
	context.AfterFunc(w.request.Context(), func() { gone <- true })
	return gone
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish runs when the handler has returned or panicked.
func (w *writer) finish(returned bool) {
	h, x := w.Header(), w.exchange
	switch {
	case x.socket != nil && x.socket.Conn != nil:
		x.socket.leave(h, returned)
		return
	case x.response.Status() != 0:
		if len(h) != int(x.fields) || h[weircost.Header] != nil {
			x.scrub(h)
		}
	case returned:
		x.commit(h, http.StatusOK)
	default:
		x.commit(h, http.StatusInternalServerError)
	}
	// An upgrade may yet be taken up by a framework, and its calls must still be checked.
	if x.settle() && x.socket == nil {
		w.exchange = over
		x.recycle()
	}
}
