package daemon

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
)

// Run starts a process and closes it on SIGINT, SIGTERM or a failure. A second signal exits at once.
func Run(log zerolog.Logger, start func(context.Context, *Process) error) error {
	TuneRuntime()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Neither a closed terminal nor a closed pipe for the log may end the process before it has drained.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-signals
		log.Info().Msg("draining; a second signal exits at once")
		cancel()
		<-signals
		os.Exit(1)
	}()

	p := NewProcess(log)
	err := p.Start(ctx, start)
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-p.Failed():
		}
	} else if ctx.Err() != nil {
		err = nil // The signal cut the start short.
	}
	if err = errors.Join(err, p.Close()); err == nil {
		log.Info().Msg("stopped")
	}
	return err
}

// Start runs start, which must call ServeAPI, and cuts it short if a component that it has started fails. The process
// needs closing whatever the result.
func (p *Process) Start(ctx context.Context, start func(context.Context, *Process) error) error {
	ctx, cancel := context.WithCancel(ctx)
	failure := make(chan error)
	go func() {
		select {
		case err := <-p.failed:
			cancel()
			failure <- err
		case <-ctx.Done():
			failure <- nil
		}
	}()
	err := start(ctx, p)
	cancel()
	if failed := <-failure; failed != nil {
		return failed
	}
	if err == nil {
		p.API.Started()
		p.Log.Info().Msg("started")
	}
	return err
}

// Await waits until done is closed or ctx ends.
func Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
