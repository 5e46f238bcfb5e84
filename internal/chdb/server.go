// Package chdb runs ClickHouse with nothing installed: the chDB library, in a supervised child process that serves the
// native protocol on loopback.
//
// The child is the running executable, started again. Importing the package is all that a program or a test needs.
package chdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
)

const defaultMaxMemory = 2 << 30

// Config says where and how to run the engine.
type Config struct {
	// Dir holds the data and the configuration. It is created, private to its owner, if it is missing.
	Dir string
	// MaxMemory caps the engine's memory, in bytes. The default is 2 GiB.
	MaxMemory int64
	Log       zerolog.Logger
}

// A Server is a running engine. Until Close it is restarted, on the same port, whenever it exits.
type Server struct {
	cfg                           Config
	executable, library, password string
	port                          int
	pid                           atomic.Int64
	close                         func() error
}

// Start fetches the library if need be, starts the engine and waits until it listens. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (_ *Server, err error) {
	cfg.MaxMemory = cmp.Or(cfg.MaxMemory, defaultMaxMemory)
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, password: rand.Text()}
	if s.library, err = Library(ctx, cfg.Log); err != nil {
		return nil, err
	}
	if s.executable, err = os.Executable(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	owner := flock.New(filepath.Join(cfg.Dir, "owner.lock"))
	if locked, err := owner.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another Weir process", cfg.Dir)
	}
	child, err := s.launch(ctx)
	if err != nil {
		_ = owner.Close()
		return nil, fmt.Errorf("start the embedded ClickHouse: %w", err)
	}

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- s.supervise(running, child) }()
	s.close = sync.OnceValue(func() error {
		stop()
		return errors.Join(<-stopped, owner.Close())
	})
	return s, nil
}

// launch starts the first child. It tries more than one port, since another program can take a free one first.
func (s *Server) launch(ctx context.Context) (child *process, err error) {
	if err := s.writeConfig(); err != nil {
		return nil, err
	}
	for range 2 {
		if s.port, err = freePort(); err != nil {
			return nil, err
		}
		if child, err = s.spawn(ctx); err == nil || ctx.Err() != nil {
			break
		}
	}
	return child, err
}

func freePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port, nil
}

func (s *Server) supervise(ctx context.Context, child *process) error {
	for {
		select {
		case <-ctx.Done():
			return child.stop()
		case <-child.exited:
		}
		err := child.cause
		for pause := 50 * time.Millisecond; err != nil; pause = min(2*pause, 5*time.Second) {
			s.cfg.Log.Error().Err(err).Msg("the embedded ClickHouse exited; restarting it")
			select {
			case <-time.After(pause):
				child, err = s.spawn(ctx)
			case <-ctx.Done():
			}
			if err != nil && ctx.Err() != nil {
				return nil //nolint:nilerr // Close was called, and nothing is left to stop.
			}
		}
	}
}

// DSN names the database "weir" on this engine. It holds the password, so it must not be logged.
func (s *Server) DSN() string {
	return fmt.Sprintf("clickhouse://weir:%s@127.0.0.1:%d/weir", s.password, s.port)
}

// PID returns the id of the last child process that came up.
func (s *Server) PID() int { return int(s.pid.Load()) }

// Close stops the engine and waits for it. Call it once the writer has drained.
func (s *Server) Close() error { return s.close() }
