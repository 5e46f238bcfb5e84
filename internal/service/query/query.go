// Package query wires the ledger to the part of the API that reads it.
package query

import (
	"context"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/daemon"
)

// Config is the query program's flags.
type Config struct {
	daemon.BackendFlags
	daemon.ReadFlags
	API string `name:"api" default:"127.0.0.1:8083" placeholder:"ADDR" help:"Where to serve the API (default: ${default})."`
}

// Standalone starts the query program.
func Standalone(ctx context.Context, p *daemon.Process, c Config) error {
	p.ReadToken = c.ReadToken
	if err := p.ServeAdmin(c.API, c.AdminToken, c.APITLS); err != nil {
		return err
	}
	b, err := c.Connect(ctx, p, "query")
	if err != nil {
		return err
	}
	p.Log.Info().Msg("loading accounts, once ingest has set NATS up")
	registry, err := accounts.OpenRegistry(ctx, b, p.Log)
	if err != nil {
		return err
	}
	p.DeferFunc(registry.Close)
	mountRegistry(p, registry)
	return Start(ctx, p, c.BackendFlags, b, registry.Mirror)
}

// Start waits for ClickHouse and mounts the part.
func Start(ctx context.Context, p *daemon.Process, f daemon.BackendFlags, b *bus.Bus, mirror *accounts.Mirror) error {
	l, err := ledger.OpenTrusting(ctx, f.ClickHouse, f.ClickHouseCA, p.Log)
	if err != nil {
		return err
	}
	p.Defer(l.Close)
	queryapi.Part{Ledger: l, Mirror: mirror, Bus: b}.Mount(p.API)
	mountBilling(p, l, b, mirror)
	p.API.Require("the ledger", func(ctx context.Context) bool { return l.Ping(ctx) == nil })
	return mountDashboard(p, b, mirror)
}
