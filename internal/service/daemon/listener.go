package daemon

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/problem"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// drainTimeout is how long requests in flight get to finish. The grace periods in docker-compose.yml and
	// deploy/kubernetes leave time to flush after it.
	drainTimeout = 10 * time.Second
)

// Timeouts bound a whole request and a whole response. Zero lets them stream for any time.
type Timeouts struct{ Read, Write time.Duration }

var apiTimeouts = Timeouts{Read: 30 * time.Second, Write: 5 * time.Minute}

// A Listener is an HTTP server that answers 503 until it is given its handler.
type Listener struct {
	// Address is the one bound, which differs from the one asked for when that has port 0.
	Address string

	server  http.Server
	handler atomic.Pointer[http.Handler]
	log     zerolog.Logger
}

var errStarting = problem.New(http.StatusServiceUnavailable, "Weir is starting, or has no policy yet.")

// Listen binds the address given by the flag with that name, and serves it until Close.
func (p *Process) Listen(flag, address string, certificate Certificate, timeouts Timeouts) (*Listener, error) {
	if address == "" { // net.Listen would take any port of every interface.
		return nil, fmt.Errorf("--%s is empty: give an address such as 127.0.0.1:8080", flag)
	}
	secure, err := certificate.Load(flag, p.Log)
	if err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	l := &Listener{Address: socket.Addr().String(), log: p.Log.With().Str("listener", flag).Logger()}
	l.server = http.Server{
		Handler:           http.HandlerFunc(l.serve),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       timeouts.Read,
		WriteTimeout:      timeouts.Write,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		TLSConfig:         secure,
		// Any client can cause a line here, by failing its handshake.
		ErrorLog: stdlog.New(warnings{l.log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})}, "", 0),
	}
	serve := l.server.Serve
	if secure != nil {
		serve = func(socket net.Listener) error { return l.server.ServeTLS(socket, "", "") }
	}
	go func() {
		if err := serve(socket); !errors.Is(err, http.ErrServerClosed) {
			p.fail(fmt.Errorf("--%s: %w", flag, err))
		}
	}()
	p.listeners = append(p.listeners, l)
	l.log.Info().Str("address", l.Address).Msg("listening")
	return l, nil
}

// Serve sets the handler.
func (l *Listener) Serve(h http.Handler) { l.handler.Store(&h) }

func (l *Listener) serve(w http.ResponseWriter, r *http.Request) {
	if h := l.handler.Load(); h != nil {
		(*h).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	errStarting.Write(w)
}

func (l *Listener) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		l.log.Warn().Msgf("cutting off the requests that did not finish within %s", drainTimeout)
		_ = l.server.Close() // Its only error is from the socket, which Shutdown has closed.
	}
}

type warnings struct{ log zerolog.Logger }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn().Msg(strings.TrimSpace(string(line)))
	return len(line), nil
}
