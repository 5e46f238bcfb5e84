// Package service runs all of Weir in one process. The packages below it wire each component, for this and for the
// separate programs.
package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/certs"
	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/demo"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
	"github.com/weirmeter/weir/internal/service/ingest"
	"github.com/weirmeter/weir/internal/service/query"
	"github.com/weirmeter/weir/pkg/policy"
)

// writerDrain bounds the wait, when stopping, for the ledger to take in the rest of the log.
const writerDrain = 8 * time.Second

// Config is the flags of `weir up`. Their defaults come from the command line, so Up needs Data, Listen and API set.
type Config struct {
	Policy     string `placeholder:"FILE" help:"The policy. It is applied at start, and again when the file changes or on SIGHUP."`
	Upstream   string `placeholder:"URL" help:"The API to protect (default: a demo)."`
	Data       string `default:"./weir-data" placeholder:"DIR" help:"Where everything is kept (default: ${default})."`
	Listen     string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Where the proxy listens (default: ${default})."`
	API        string `name:"api" default:"127.0.0.1:8081" placeholder:"ADDR" help:"Where to serve the API (default: ${default})."`
	NATS       string `name:"nats" placeholder:"URL" help:"A NATS server to use in place of the embedded one."`
	NATSListen string `name:"nats-listen" placeholder:"ADDR" help:"Open the embedded NATS to other programs."`
	ClickHouse string `name:"clickhouse" placeholder:"DSN" help:"A ClickHouse server to use in place of the embedded one."`
	AdminToken string `placeholder:"TOKEN" help:"What guards the API (default: generated into the data folder). Prefer the variable."`
	NATSToken  string `name:"nats-token" placeholder:"TOKEN" help:"What guards --nats-listen (default: generated), or what to present to --nats."`
	daemon.NATSCredentials
	daemon.ClickHouseTLS
	daemon.LedgerFlags
	daemon.ReadFlags
	edge.GatewayFlags
	ingest.BillingFlags

	ListenTLS     daemon.Certificate `embed:"" prefix:"listen-tls-"`
	APITLS        daemon.Certificate `embed:"" prefix:"api-tls-"`
	NATSListenTLS daemon.Certificate `embed:"" prefix:"nats-listen-tls-"`
	NATSClientCA  string             `name:"nats-listen-client-ca" group:"TLS" placeholder:"FILE" help:"Require of each client of --nats-listen a certificate from these authorities, besides the token."`

	// Welcome gets the demo's key and instructions, which must stay out of the log.
	Welcome io.Writer `kong:"-"`
}

// Running is a started `weir up`.
type Running struct {
	// Proxy and API are the addresses bound, as host:port.
	Proxy, API string
	// RLS is the address of --rls, or empty.
	RLS        string
	AdminToken string
	// NATS is the URL of --nats-listen, or empty.
	NATS, NATSToken string
	// DemoKey is the demo's secret, or empty.
	DemoKey string

	process *daemon.Process
}

// Up starts everything in this process, and handles no signal. It returns once the API answers and, if there is a
// policy, the proxy enforces it. ctx bounds only the start.
func Up(ctx context.Context, c Config, log zerolog.Logger) (*Running, error) {
	r := &Running{process: daemon.NewProcess(log)}
	err := r.process.Start(ctx, func(ctx context.Context, _ *daemon.Process) error { return r.start(ctx, c, nil) })
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Run is `weir up`: it runs until a signal or a failure.
func Run(c Config, log zerolog.Logger) error {
	return daemon.Run(log, func(ctx context.Context, p *daemon.Process) error {
		return (&Running{process: p}).start(ctx, c, hangUps())
	})
}

// Close drains: requests, then the enforcer, the writer, the reconciler, ClickHouse and NATS. It may be called again.
func (r *Running) Close() error { return r.process.Close() }

// start takes the steps that can fail quickly first, and starts components in the reverse of the order of draining.
func (r *Running) start(ctx context.Context, c Config, reload <-chan os.Signal) (err error) {
	p := r.process
	if c.NATS != "" && c.NATSListen != "" {
		return errors.New("--nats-listen opens the embedded NATS, which --nats replaces: give one of them")
	}
	if err := c.checkUpstream(c.mayDemo()); err != nil {
		return err
	}
	var rules *policy.Policy
	if c.Policy != "" {
		if rules, err = policy.Load(c.Policy); err != nil {
			return err
		}
	}
	folder := Folder(c.Data)
	if err := folder.lock(p); err != nil {
		return err
	}
	front, err := r.listen(c, folder)
	if err != nil {
		return err
	}
	gateways, err := edge.OpenGateways(p, c.GatewayFlags)
	if err != nil {
		return err
	}
	r.RLS = gateways.RLSAddress
	backends, err := r.startBackends(ctx, c, folder)
	if err != nil {
		return err
	}
	in, err := ingest.Start(ctx, p, ingest.Config{BackendFlags: backends, LedgerFlags: c.LedgerFlags, BillingFlags: c.BillingFlags, Drain: writerDrain})
	if err != nil {
		return err
	}
	if r.DemoKey, err = settleDemo(ctx, p, c, in.Registry); err != nil {
		return err
	}
	if err := c.checkUpstream(r.DemoKey != ""); err != nil { // The folder may hold a policy of the user's.
		return err
	}
	if rules != nil {
		if err := followPolicyFile(ctx, p, in.Registry, c.Policy, rules, reload); err != nil {
			return err
		}
	}
	upstream := c.Upstream
	if upstream == "" {
		if upstream, err = serveDemoUpstream(p); err != nil {
			return err
		}
	}
	e := edge.Start(p, edge.Config{NATSFlags: backends.NATSFlags, Data: folder.path("edge"), Upstream: upstream}, front, gateways)
	if err := in.Wait(ctx); err != nil {
		return err
	}
	if err := query.Start(ctx, p, backends, in.Bus, in.Registry); err != nil {
		return err
	}
	if in.Registry.Policy() == nil {
		p.Log.Warn().Msg("there is no policy, so the proxy answers 503: run `weir policy apply FILE`")
		return nil
	}
	if err := e.Wait(ctx); err != nil {
		return err
	}
	if r.DemoKey != "" && c.Welcome != nil {
		demo.Welcome(c.Welcome, c.ListenTLS.URL(r.Proxy), r.DemoKey, c.Data)
	}
	return nil
}

func (r *Running) listen(c Config, folder Folder) (front *daemon.Listener, err error) {
	if r.AdminToken, err = folder.token(adminTokenFile, c.AdminToken); err != nil {
		return nil, err
	}
	if r.NATSToken = c.NATSToken; c.NATS == "" {
		if r.NATSToken, err = folder.token(natsTokenFile, c.NATSToken); err != nil {
			return nil, err
		}
	}
	if err := access.CheckLength("WEIR_NATS_TOKEN", r.NATSToken, c.NATSListen); err != nil {
		return nil, err
	}
	tokens := access.Tokens{Admin: r.AdminToken, Read: c.ReadToken, Check: c.CheckToken, NATS: r.NATSToken}
	if err := r.process.ServeAPI(c.API, tokens, c.APITLS); err != nil {
		return nil, err
	}
	if front, err = edge.Listen(r.process, c.Listen, c.ListenTLS); err != nil {
		return nil, err
	}
	r.Proxy, r.API = front.Address, r.process.APIAddress
	if c.APITLS.Cert != "" {
		return front, folder.announce(r.process, c.APITLS.URL(r.API))
	}
	return front, folder.announce(r.process, r.API)
}

// startBackends starts whichever of NATS and ClickHouse is embedded.
func (r *Running) startBackends(ctx context.Context, c Config, folder Folder) (b daemon.BackendFlags, err error) {
	p := r.process
	b.NATS, b.NATSToken, b.ClickHouse = c.NATS, r.NATSToken, c.ClickHouse
	b.NATSCredentials = c.NATSCredentials
	if c.NATS == "" {
		secure, err := c.natsTLS(p.Log)
		if err != nil {
			return b, err
		}
		server, err := natsd.Start(ctx, natsd.Options{Dir: folder.path(natsFolder), Listen: c.NATSListen, Token: b.NATSToken, TLS: secure, Log: p.Log})
		if err != nil {
			return b, err
		}
		p.DeferFunc(server.Close)
		if b.Embedded, r.NATS = server, server.URL(); r.NATS != "" {
			_, address, _ := strings.Cut(r.NATS, "://")
			p.Log.Info().Str("listener", "nats-listen").Str("address", address).Msg("listening")
		}
	}
	if c.ClickHouse == "" {
		server, err := chdb.Start(ctx, chdb.Config{Dir: folder.path(clickHouseFolder), Log: p.Log})
		if err != nil {
			return b, err
		}
		p.Defer(server.Close)
		b.ClickHouse = server.DSN()
	} else {
		b.ClickHouseTLS = c.ClickHouseTLS
	}
	return b, nil
}

// natsTLS returns nil if --nats-listen has no certificate.
func (c Config) natsTLS(log zerolog.Logger) (*tls.Config, error) {
	secure, err := c.NATSListenTLS.Load("nats-listen", log)
	if err != nil || c.NATSClientCA == "" {
		return secure, err
	}
	if secure == nil {
		return nil, errors.New("--nats-listen-client-ca needs --nats-listen-tls-cert and --nats-listen-tls-key")
	}
	if secure.ClientCAs, err = certs.Authorities(c.NATSClientCA); err != nil {
		return nil, fmt.Errorf("--nats-listen-client-ca: %w", err)
	}
	secure.ClientAuth = tls.RequireAndVerifyClientCert
	return secure, nil
}
