package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/pkg/policy"
)

// lookInterval separates two reads of the policy file. Reading by name sees every way to change a file, renames and
// swapped links included. An edit counts once two reads agree, since the first half of a policy is often a policy.
const lookInterval = 250 * time.Millisecond

func hangUps() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}

type policyFile struct {
	path     string
	registry *accounts.Registry
	log      zerolog.Logger
}

// followPolicyFile applies rules, which came from path, and then each edit of the file.
func followPolicyFile(ctx context.Context, p *daemon.Process, r *accounts.Registry, path string, rules *policy.Policy, reload <-chan os.Signal) error {
	f := policyFile{path, r, p.Log.With().Str("file", path).Logger()}
	if err := f.apply(ctx, rules); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil // A pipe can be read only once.
	}
	p.Go("policy reload", func(ctx context.Context) error {
		f.follow(ctx, reading{text: rules.Source}, reload)
		return nil
	})
	return nil
}

// A reading is what one look at the file found.
type reading struct {
	text []byte
	err  error
}

func (r reading) same(other reading) bool {
	return bytes.Equal(r.text, other.text) && (r.err == nil) == (other.err == nil)
}

func (f policyFile) read() reading {
	file, err := os.Open(f.path)
	if err != nil {
		return reading{err: err}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, policy.MaxSize+1))
	return reading{text, err}
}

func (f policyFile) follow(ctx context.Context, handled reading, reload <-chan os.Signal) {
	for previous, forced := handled, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-reload:
			forced = true
		case <-time.After(lookInterval):
		}
		now := f.read()
		settled := now.same(previous)
		if previous = now; !settled || now.same(handled) && !forced {
			continue
		}
		err := f.applyEdit(ctx, now)
		if err != nil && ctx.Err() == nil {
			f.log.Error().Err(err).Msg("the policy was not applied, and the old one stays")
		}
		if !errors.Is(err, accounts.ErrUnavailable) {
			handled, forced = now, false
		}
	}
}

func (f policyFile) applyEdit(ctx context.Context, r reading) error {
	if r.err != nil {
		return r.err
	}
	rules, err := policy.Parse(f.path, r.text)
	if err != nil {
		return err
	}
	return f.apply(ctx, rules)
}

func (f policyFile) apply(ctx context.Context, rules *policy.Policy) error {
	v, changed, err := f.registry.SetPolicy(ctx, rules)
	if err == nil {
		f.log.Info().Int("version", v.Version).Bool("changed", changed).Msg("the policy is in force")
	}
	return err
}
