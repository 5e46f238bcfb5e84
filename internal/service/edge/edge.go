// Package edge wires an enforcer to its proxy and gateways. It links neither ClickHouse nor the NATS server.
package edge

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/proxy"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// Config is the enforcer program's flags.
type Config struct {
	daemon.NATSFlags
	Data     string `required:"" placeholder:"DIR" help:"This enforcer's own folder, for events that NATS has not yet acknowledged."`
	SpoolMiB uint32 `name:"spool-mib" env:"WEIR_SPOOL_MIB" placeholder:"N" help:"How many MiB of those events to keep before requests get 503 (default: 1024)."`
	API      string `name:"api" default:"127.0.0.1:8081" placeholder:"ADDR" help:"Where to serve checks, health and metrics (default: ${default})."`
	Listen   string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Where the proxy listens, with --upstream (default: ${default})."`
	Upstream string `placeholder:"URL" help:"The API to protect. Without it there is no proxy."`
	GatewayFlags
	APITLS    daemon.Certificate `embed:"" prefix:"api-tls-"`
	ListenTLS daemon.Certificate `embed:"" prefix:"listen-tls-"`
}

// Standalone starts the enforcer program.
func Standalone(ctx context.Context, p *daemon.Process, c Config) error {
	if err := p.ServeAPI(c.API, access.Tokens{Check: c.CheckToken, NATS: c.NATSToken}, c.APITLS); err != nil {
		return err
	}
	gateways, err := OpenGateways(p, c.GatewayFlags)
	if err != nil {
		return err
	}
	var front *daemon.Listener
	if c.Upstream != "" {
		if front, err = Listen(p, c.Listen, c.ListenTLS); err != nil {
			return err
		}
	}
	return Start(p, c, front, gateways).Wait(ctx)
}

// Listen opens the proxy's address.
func Listen(p *daemon.Process, address string, certificate daemon.Certificate) (*daemon.Listener, error) {
	return p.Listen("listen", address, certificate, daemon.Timeouts{})
}

// An Edge is an enforcer that may still be waiting for NATS or a policy.
type Edge struct {
	enforcer atomic.Pointer[enforcer.Enforcer]
	serving  chan struct{}
}

// Start runs an enforcer in the background, behind gateways, and with its proxy on front unless that is nil.
func Start(p *daemon.Process, c Config, front *daemon.Listener, gateways *Gateways) *Edge {
	e := &Edge{serving: make(chan struct{})}
	p.API.Require("the enforcer, which needs a policy and room in its spool", e.ready)
	p.API.Measure(e.measure)
	p.Go("enforcer", func(ctx context.Context) (err error) {
		enf, err := enforcer.New(ctx, enforcer.Config{
			NATS: c.NATS, NATSServer: c.Embedded, NATSToken: c.NATSToken,
			NATSCAFile: c.CA, NATSCertFile: c.Cert, NATSKeyFile: c.Key, NATSCredsFile: c.Creds,
			DataDir: c.Data, MaxSpoolBytes: int64(c.SpoolMiB) << 20, Logger: &p.Log,
		})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, enf.Close()) }()
		if front != nil {
			forward, err := proxy.New(enf, c.Upstream, p.Log)
			if err != nil {
				return err
			}
			defer forward.Close()
			front.Serve(forward)
		}
		defer gateways.serve(p, enf)()
		e.enforcer.Store(enf)
		close(e.serving)
		<-ctx.Done()
		return nil
	})
	return e
}

// Wait returns once the edge serves requests.
func (e *Edge) Wait(ctx context.Context) error { return daemon.Await(ctx, e.serving) }

func (e *Edge) ready(context.Context) bool {
	enf := e.enforcer.Load()
	return enf != nil && enf.Ready() == nil
}
