package daemon

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/bus"
)

// Options are kong's options for any of Weir's programs. They give each flag a WEIR_* variable, and add --completion.
func Options(name, description string) []kong.Option {
	version := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return []kong.Option{
		kong.Name(name), kong.Description(description), kong.DefaultEnvars("WEIR"),
		kong.Vars{"version": name + " " + version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Embed(new(struct {
			Completion completionFlag `env:"-" placeholder:"SHELL" help:"Print a completion script for bash, zsh or fish."`
		})),
	}
}

// VersionFlag adds --version. It has no variable, since deployments use WEIR_VERSION to pick an image.
type VersionFlag struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// Main is the main function of a service whose flags are the fields of config.
func Main[Config any](name, description string, start func(context.Context, *Process, Config) error) {
	var flags struct {
		Config Config `embed:""`
		LogFlags
		VersionFlag
		Probe probeFlag `env:"-" placeholder:"URL" help:"Start nothing, and exit with 0 if the URL answers 200."`
	}
	command := kong.Parse(&flags, Options(name, description)...)
	command.FatalIfErrorf(Run(flags.Logger(), func(ctx context.Context, p *Process) error { return start(ctx, p, flags.Config) }))
}

// LogFlags configure the log.
type LogFlags struct {
	LogLevel string `default:"info" enum:"debug,info,warn,error" help:"The least level to log: ${enum}."`
}

// Logger writes to standard error: for people if that is a terminal, and otherwise as JSON.
func (f LogFlags) Logger() zerolog.Logger {
	log := zerolog.New(os.Stderr)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	level, _ := zerolog.ParseLevel(f.LogLevel) // kong has checked it
	return log.Level(level).With().Timestamp().Logger()
}

// NATSFlags say how a service reaches the fleet's NATS.
type NATSFlags struct {
	NATS      string `name:"nats" required:"" placeholder:"URL" help:"The NATS server, or several with commas."`
	NATSToken string `name:"nats-token" placeholder:"TOKEN" help:"What to present to NATS. Prefer the variable."`
	NATSCredentials
	// Embedded, if set, takes the place of NATS.
	Embedded nats.InProcessConnProvider `kong:"-"`
}

// NATSCredentials are the files that a NATS server may call for.
type NATSCredentials struct {
	CA    string `name:"nats-ca" group:"TLS" placeholder:"FILE" help:"The authorities to trust for --nats, which must then offer TLS."`
	Cert  string `name:"nats-cert" group:"TLS" placeholder:"FILE" help:"A client certificate to present to --nats."`
	Key   string `name:"nats-key" group:"TLS" placeholder:"FILE" help:"That certificate's private key."`
	Creds string `name:"nats-creds" placeholder:"FILE" help:"A NATS user's credentials file, to present to --nats."`
}

// Connect waits for NATS until ctx ends. The process closes the connection.
func (f NATSFlags) Connect(ctx context.Context, p *Process, component string) (*bus.Bus, error) {
	b, err := bus.Connect(ctx, bus.Options{
		URL: f.NATS, Token: f.NATSToken, Credentials: bus.Credentials(f.NATSCredentials), InProcess: f.Embedded,
		Name: "weir " + component, Log: p.Log,
	})
	if err == nil {
		p.DeferFunc(b.Close)
	}
	return b, err
}

// LedgerFlags are those of both ingest and `weir up`.
type LedgerFlags struct {
	RetentionDays uint16 `placeholder:"DAYS" help:"How long to keep raw events, and never less than an open period needs (default: 400)."`
}

// Retention is 0 for the default.
func (f LedgerFlags) Retention() time.Duration {
	return time.Duration(f.RetentionDays) * 24 * time.Hour
}

// ClickHouseTLS is how to trust a ClickHouse server.
type ClickHouseTLS struct {
	ClickHouseCA string `name:"clickhouse-ca" group:"TLS" placeholder:"FILE" help:"The authorities to trust for --clickhouse, which must then name a TLS port."`
}

// BackendFlags are those of ingest and query.
type BackendFlags struct {
	NATSFlags
	ClickHouseTLS
	ClickHouse string      `name:"clickhouse" required:"" placeholder:"DSN" help:"The ledger, as clickhouse://USER:PASSWORD@HOST:9000/DATABASE."`
	AdminToken string      `placeholder:"TOKEN" help:"What guards the API. Required. Prefer the variable."`
	APITLS     Certificate `embed:"" prefix:"api-tls-"`
	ReadFlags
}

// ReadFlags are those of ingest, query and `weir up`.
type ReadFlags struct {
	ReadToken string `placeholder:"TOKEN" help:"A token that can read usage and change nothing. Prefer the variable."`
}

// ServeAPI opens the process's --api at address, behind the flags' tokens.
func (f BackendFlags) ServeAPI(p *Process, address string) error {
	if f.AdminToken == "" {
		return errors.New("WEIR_ADMIN_TOKEN is not set: the API needs a token, such as one from `openssl rand -hex 24`")
	}
	return p.ServeAPI(address, access.Tokens{Admin: f.AdminToken, Read: f.ReadToken, NATS: f.NATSToken}, f.APITLS)
}
