// Package query wires the ledger to the part of the API that reads it.
package query

import (
	"context"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/api/customerapi"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/dashboard"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/service/daemon"
)

// Config is the query program's flags.
type Config struct {
	daemon.BackendFlags
	API string `name:"api" default:"127.0.0.1:8083" placeholder:"ADDR" help:"Where to serve the API (default: ${default})."`
}

// Standalone starts the query program.
func Standalone(ctx context.Context, p *daemon.Process, c Config) error {
	if err := c.ServeAPI(p, c.API); err != nil {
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
	// The dashboard manages accounts and keys, which are otherwise ingest's calls.
	ingestapi.Part{Registry: registry}.Mount(p.API.ForSessions(
		"list-accounts", "get-account", "put-account", "list-keys", "create-key", "rotate-key", "revoke-key",
	))
	return Start(ctx, p, c.BackendFlags, b, registry)
}

// Start waits for ClickHouse and mounts the queries, billing, the dashboard and the customers' calls.
func Start(ctx context.Context, p *daemon.Process, f daemon.BackendFlags, b *bus.Bus, registry *accounts.Registry) error {
	l, err := ledger.OpenTrusting(ctx, f.ClickHouse, f.ClickHouseCA, p.Log)
	if err != nil {
		return err
	}
	p.Defer(l.Close)
	p.API.Require("the ledger", func(ctx context.Context) bool { return l.Ping(ctx) == nil })
	p.API.Guard.Follow(registry.Mirror)

	quotas := quota.NewReader(registry.Mirror, b)
	queries := queryapi.Part{Ledger: l, Mirror: registry.Mirror, Quotas: quotas}
	bills := billingapi.Query{Books: &billing.Books{Ledger: l, Terms: billing.Follow(registry.Mirror), Now: time.Now}, Quotas: quotas}
	queries.Mount(p.API)
	bills.Mount(p.API)
	customerapi.Part{Registry: registry, Queries: queries, Billing: bills}.Mount(p.API)
	dashboard.Part{Mirror: registry.Mirror, Bus: b}.Mount(p.API)
	p.Log.Info().Str("address", p.APIAddress+dashboard.Path).
		Msg("log in to the dashboard with WEIR_ADMIN_TOKEN or, if `weir up` generated it, the file admin-token in the data folder")
	return nil
}
