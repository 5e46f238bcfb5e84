// Package enforcer is Weir's net/http middleware.
package enforcer

import (
	"context"
	"errors"
	"net/http"
)

// An Enforcer decides and meters requests. It is safe for concurrent use.
type Enforcer struct{}

// New starts an enforcer. With NATS it waits, until ctx ends, for the fleet's policy and keys.
func New(context.Context, Config) (*Enforcer, error) { return nil, errors.ErrUnsupported }

// Middleware returns next behind the policy.
func (e *Enforcer) Middleware(http.Handler) http.Handler { return http.NotFoundHandler() }

// Ready returns nil if the enforcer can decide requests, or else the cause.
func (e *Enforcer) Ready() error { return errors.ErrUnsupported }

// Stats returns the current figures.
func (e *Enforcer) Stats() Stats { return Stats{} }

// Close settles the requests in flight and flushes. Call it after the HTTP server's Shutdown.
func (e *Enforcer) Close() error { return nil }

// Trusts reports whether r's peer is one of the policy's trusted proxies.
func (e *Enforcer) Trusts(*http.Request) bool { return false }
