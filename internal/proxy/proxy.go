// Package proxy is the enforcing reverse proxy.
package proxy

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/pkg/enforcer"
)

const (
	// connectWait bounds a connection to the upstream, and then its TLS handshake.
	connectWait = 10 * time.Second
	// responseWait bounds the wait for the upstream's headers. A body may stream for any time.
	responseWait = 5 * time.Minute
	// hangUpWait is how long the proxy reads on, for the status and the cost, after a client has gone.
	hangUpWait = 30 * time.Second
	// stallWait bounds each wait for a client to send more of its body, or to take more of the response.
	stallWait = time.Minute
)

// A Proxy passes the requests that an enforcer admits to one upstream.
type Proxy struct {
	enforced  http.Handler
	stallWait time.Duration
	enforcer  *enforcer.Enforcer
	upstream  *url.URL
	transport *http.Transport
	reverse   httputil.ReverseProxy
	log       zerolog.Logger
	// life, not the client, is the parent of each upstream request.
	life context.Context
	end  context.CancelFunc
}

// New returns a proxy to upstream, an http or https URL, with e's middleware already in front of it.
func New(e *enforcer.Enforcer, upstream string, log zerolog.Logger) (*Proxy, error) {
	target, err := url.Parse(upstream)
	switch { // the URL is never quoted: it may hold a password
	case err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https":
		return nil, errors.New("the upstream must be an http or https URL, such as http://127.0.0.1:3000")
	case target.User != nil:
		return nil, errors.New("the upstream's URL must not hold a user or password: the proxy would not send them")
	}
	p := &Proxy{
		enforcer:  e,
		stallWait: stallWait,
		upstream:  target,
		log:       log.Sample(&zerolog.BurstSampler{Burst: 5, Period: 10 * time.Second}),
		transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: connectWait}).DialContext,
			ForceAttemptHTTP2:     true,
			DisableCompression:    true, // the client and the upstream agree on that between them
			MaxIdleConnsPerHost:   4096,
			IdleConnTimeout:       time.Minute,
			TLSHandshakeTimeout:   connectWait,
			ResponseHeaderTimeout: responseWait,
			ExpectContinueTimeout: time.Second,
		},
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.reverse = httputil.ReverseProxy{
		Rewrite:      p.rewrite,
		Transport:    p.transport,
		BufferPool:   new(buffers),
		ErrorHandler: p.fail,
		ErrorLog:     stdlog.New(io.Discard, "", 0), // its errors can quote what the upstream sent
	}
	p.enforced = e.Middleware(http.HandlerFunc(p.forward))
	return p, nil
}

// ServeHTTP sets deadlines for what the server does by itself: it discards a body that nobody read, and flushes the
// end of the response.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client := p.patience(w)
	if r.ContentLength != 0 {
		client.awaitRead()
		client.wait *= 2 // the discarding comes first
	}
	defer client.awaitWrite()
	p.enforced.ServeHTTP(w, r)
}

// Close ends the upstream's requests and connections. Call it after the HTTP server's Shutdown and before the
// enforcer's Close.
func (p *Proxy) Close() {
	p.end()
	p.transport.CloseIdleConnections()
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(p.upstream)
	r.Out.Trailer = nil // no decision reads them, and some upstreams take them for headers
	in, out := r.In.Header, r.Out.Header
	if !p.enforcer.Trusts(r.In) {
		for name := range out {
			if describesClient(name) {
				delete(out, name)
			}
		}
		r.SetXForwarded()
		return
	}
	out["X-Forwarded-For"] = in["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range [...]string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := in[name]; len(values) > 0 {
			out[name] = values
		}
	}
}

// describesClient reports whether an upstream may take the header for a proxy's word. CGI reads _ as -.
func describesClient(name string) bool {
	if len(name) < 2 || name[0] != 'X' {
		return false
	}
	name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	return strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip"
}

type buffer [32 << 10]byte

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*buffer); ok {
		return buf[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*buffer)(buf)) }
