package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/dashboard"
	"github.com/weirmeter/weir/internal/demo"
	"github.com/weirmeter/weir/internal/demo/showcase"
	"github.com/weirmeter/weir/internal/service/daemon"
)

func (c Config) mayDemo() bool {
	return c.Policy == "" && c.Upstream == "" && c.NATS == "" && c.NATSListen == ""
}

// checkUpstream keeps real customers from being billed for the answers of the demo's upstream.
func (c Config) checkUpstream(isDemo bool) error {
	if c.Upstream == "" && !isDemo && access.Exposed(c.Listen) {
		return errors.New("--listen is not loopback, so the proxy needs --upstream: it would bill for the answers of a demo")
	}
	return nil
}

// settleDemo starts the demo and returns its key, but only if no real upstream or other enforcer could honour that
// key. Otherwise it revokes any key that a killed demo left behind.
func settleDemo(ctx context.Context, p *daemon.Process, c Config, r *accounts.Registry) (secret string, err error) {
	if !c.mayDemo() {
		versions, err := r.GetPolicies(ctx)
		if err != nil {
			return "", err
		}
		if n := len(versions); c.Policy == "" && n > 0 && versions[n-1].Demo {
			p.Log.Warn().Msg("the policy in force is still the demo's: give --policy, or run `weir policy apply FILE`")
		}
		return "", r.EndDemo(ctx)
	}
	rules, err := demo.Policy()
	if err != nil {
		return "", err
	}
	if secret, err = r.StartDemo(ctx, rules); secret == "" || err != nil {
		return "", err
	}
	p.Defer(func() error { return r.EndDemo(context.Background()) })
	return secret, nil
}

// serveDemoUpstream returns its URL.
func serveDemoUpstream(p *daemon.Process) (string, error) {
	p.Log.Info().Msg("there is no --upstream, so the proxy forwards to a demo")
	return serveUpstream(p, http.HandlerFunc(demo.Upstream))
}

// serveUpstream does not use one of the process's listeners, since it must outlast the proxy's.
func serveUpstream(p *daemon.Process, h http.Handler) (url string, err error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(socket) }() // Should it fail, the proxy says that its upstream is away.
	p.Defer(server.Close)
	return "http://" + socket.Addr().String(), nil
}

// DemoConfig is the flags of `weir demo`. They have no variables, so no setting of a real Weir's reaches the demo.
type DemoConfig struct {
	API    string `name:"api" env:"-" default:"127.0.0.1:8091" placeholder:"ADDR" help:"Where to serve the dashboard and the API (default: ${default})."`
	Listen string `env:"-" default:"127.0.0.1:8090" placeholder:"ADDR" help:"Where the proxy listens (default: ${default})."`

	// Scale multiplies the traffic. Zero means 1.
	Scale float64 `kong:"-"`
	// Welcome gets the token and instructions, which must stay out of the log.
	Welcome io.Writer `kong:"-"`
}

// RunDemo is `weir demo`: it runs until a signal or a failure.
func RunDemo(c DemoConfig, log zerolog.Logger) error {
	return daemon.Run(log, func(ctx context.Context, p *daemon.Process) error { return (&Running{process: p}).startDemo(ctx, c) })
}

// UpDemo is to RunDemo as Up is to Run. It returns once the ledger has the history.
func UpDemo(ctx context.Context, c DemoConfig, log zerolog.Logger) (*Running, error) {
	r := &Running{process: daemon.NewProcess(log)}
	if err := r.process.Start(ctx, func(ctx context.Context, _ *daemon.Process) error { return r.startDemo(ctx, c) }); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// startDemo runs `weir up` in a new temporary folder, which goes when the process closes.
func (r *Running) startDemo(ctx context.Context, c DemoConfig) error {
	p := r.process
	scratch, err := os.MkdirTemp("", "weir-demo-")
	if err != nil {
		return err
	}
	p.Defer(func() error { return os.RemoveAll(scratch) })
	up := Config{Data: scratch, Policy: filepath.Join(scratch, "policy.yaml"), API: c.API, Listen: c.Listen, NATSListen: "127.0.0.1:0"}
	if err := os.WriteFile(up.Policy, showcase.Policy, 0o600); err != nil {
		return err
	}
	if up.Upstream, err = serveUpstream(p, showcase.Upstream()); err != nil {
		return err
	}
	if err := r.start(ctx, up, nil); err != nil {
		return err
	}
	p.Log.Info().Msg("making up two months of traffic")
	show, err := r.fillDemo(ctx, cmp.Or(c.Scale, 1))
	if err != nil {
		return err
	}
	p.Go("traffic", func(ctx context.Context) error {
		show.Flow(ctx, r.Proxy)
		return nil
	})
	if c.Welcome != nil {
		showcase.Welcome(c.Welcome, "http://"+r.API+dashboard.Path, r.AdminToken, scratch)
	}
	return nil
}

func (r *Running) fillDemo(ctx context.Context, scale float64) (*showcase.Showcase, error) {
	p := r.process
	b, err := daemon.NATSFlags{NATS: r.NATS, NATSToken: r.NATSToken}.Connect(ctx, p, "demo")
	if err != nil {
		return nil, err
	}
	registry, err := accounts.OpenRegistry(ctx, b, p.Log)
	if err != nil {
		return nil, err
	}
	p.DeferFunc(registry.Close)
	show, err := showcase.Open(ctx, registry, scale)
	if err != nil {
		return nil, err
	}
	if err := show.Fill(ctx, b); err != nil {
		return nil, err
	}
	return show, show.Bill(ctx, b, "http://"+r.API, r.AdminToken)
}
