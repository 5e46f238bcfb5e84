// Package proxy is the enforcing reverse proxy.
package proxy

import (
	"errors"
	"net/http"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/pkg/enforcer"
)

// A Proxy passes the requests that an enforcer admits to one upstream.
type Proxy struct{ http.Handler }

// New returns a proxy to upstream, an http or https URL, with e's middleware already in front of it.
func New(e *enforcer.Enforcer, upstream string, log zerolog.Logger) (*Proxy, error) {
	return nil, errors.ErrUnsupported
}

// Close ends the upstream's requests and connections. Call it after the HTTP server's Shutdown and before the
// enforcer's Close.
func (p *Proxy) Close() {}
