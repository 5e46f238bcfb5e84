// Package daemon is what Weir's long-running programs share: flags, logs, signals, listeners and the order of stopping.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/api"
)

// A Process owns the components of one program. Start them from one goroutine, each after those it needs.
type Process struct {
	Log zerolog.Logger
	// API is the handler behind --api, and APIAddress where it listens, once ServeAPI has run.
	API        *api.Server
	APIAddress string

	listeners []*Listener
	stops     []func() error
	failed    chan error
	close     func() error
}

// NewProcess returns a process with nothing running.
func NewProcess(log zerolog.Logger) *Process {
	p := &Process{Log: log, failed: make(chan error, 1)}
	p.close = sync.OnceValue(p.stop)
	return p
}

// ServeAPI opens --api at once, so that /healthz and /readyz answer while the components start.
func (p *Process) ServeAPI(address string, tokens access.Tokens, certificate Certificate) error {
	if err := tokens.Validate(address); err != nil {
		return err
	}
	l, err := p.Listen("api", address, certificate, apiTimeouts)
	if err != nil {
		return err
	}
	p.API, p.APIAddress = api.New(tokens, p.Log), l.Address
	l.Serve(p.API)
	return nil
}

// Defer adds a step to Close. Steps run in reverse order.
func (p *Process) Defer(stop func() error) { p.stops = append(p.stops, stop) }

// DeferFunc is Defer for a step that cannot fail.
func (p *Process) DeferFunc(stop func()) { p.Defer(func() error { stop(); return nil }) }

// Go runs a component in the background. Its step in Close ends its context and waits for it. If it fails before
// that, so does the process.
func (p *Process) Go(name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() {
		defer close(result)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			p.fail(err)
		} else if err != nil && !errors.Is(err, context.Canceled) {
			result <- fmt.Errorf("stop %s: %w", name, err)
		}
	}()
	p.Defer(func() error {
		cancel()
		return <-result
	})
}

func (p *Process) fail(err error) {
	select {
	case p.failed <- err:
	default:
		p.Log.Error().Err(err).Msg("another component failed")
	}
}

// Failed yields the first failure of a running component. The process should then be closed.
func (p *Process) Failed() <-chan error { return p.failed }

// Close stops accepting requests, gives those in flight a bounded time, and then stops the components. It may be
// called again.
func (p *Process) Close() error { return p.close() }

func (p *Process) stop() error {
	var draining sync.WaitGroup
	for _, l := range p.listeners {
		draining.Go(l.drain)
	}
	draining.Wait()
	var errs []error
	for _, stop := range slices.Backward(p.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}
