package proxy

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/weircost"
)

// A relay is one request on its way to the upstream and back. It outlives a client that hangs up, since an admitted
// request is delivered and paid for: it waits for the upstream's status, and for a cost trailer if one was announced.
type relay struct {
	http.ResponseWriter
	client   context.Context
	cancel   context.CancelFunc
	body     clientBody
	patience patience

	mu          sync.Mutex
	answered    bool // the upstream's status is in
	costFollows bool
	gone        *time.Timer // set once the client has hung up
	done        bool
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	// A 5xx from here is never the echo of a hang-up, so it stays unbilled.
	w.(interface{ TrustStatus() }).TrustStatus()

	// ReverseProxy breaks off a response that the upstream cut short only if it sees that it runs in a server.
	ctx, cancel := context.WithCancel(p.life)
	ctx = context.WithValue(ctx, http.ServerContextKey, r.Context().Value(http.ServerContextKey))
	rl := &relay{ResponseWriter: w, client: r.Context(), cancel: cancel, patience: p.patience(w)}
	defer rl.finish()
	defer context.AfterFunc(rl.client, rl.hangUp)()

	r = r.WithContext(ctx)
	if r.ContentLength != 0 && r.Body != nil && !inbound.InMemory(r) {
		rl.body.ReadCloser, rl.body.patience = r.Body, rl.patience
		r.Body = &rl.body
	}
	p.reverse.ServeHTTP(rl, r)
}

func (rl *relay) hangUp() {
	rl.mu.Lock()
	defer rl.mu.Unlock()
	if rl.gone == nil && !rl.done {
		rl.gone = time.AfterFunc(hangUpWait, rl.cancel)
		rl.stopIfSettledLocked()
	}
}

// stopIfSettledLocked lets the upstream go once nobody waits for the rest of its response.
func (rl *relay) stopIfSettledLocked() {
	if rl.gone != nil && rl.answered && !rl.costFollows {
		rl.cancel()
	}
}

func (rl *relay) finish() {
	rl.body.detach()
	rl.mu.Lock()
	defer rl.mu.Unlock()
	rl.done = true
	if rl.gone != nil {
		rl.gone.Stop()
	}
	rl.cancel()
}

func (rl *relay) WriteHeader(status int) {
	if status >= http.StatusOK {
		rl.mu.Lock()
		rl.answered = true
		for name := range strings.SplitSeq(rl.Header().Get("Trailer"), ", ") {
			rl.costFollows = rl.costFollows || name == weircost.Header
		}
		rl.stopIfSettledLocked()
		rl.mu.Unlock()
	}
	rl.ResponseWriter.WriteHeader(status)
}

func (rl *relay) Write(p []byte) (int, error) {
	rl.patience.awaitWrite()
	defer rl.patience.wrote()
	n, err := rl.ResponseWriter.Write(p)
	if err != nil && rl.costFollows {
		rl.hangUp()
		return len(p), nil
	}
	return n, err
}

func (rl *relay) FlushError() error {
	rl.patience.awaitWrite()
	defer rl.patience.wrote()
	return rl.patience.control.Flush()
}

func (rl *relay) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := rl.patience.control.Hijack()
	if err != nil {
		return nil, nil, err
	}
	return &clientConn{conn, rl.patience.wait}, buffers, nil
}

func (rl *relay) Unwrap() http.ResponseWriter { return rl.ResponseWriter }
