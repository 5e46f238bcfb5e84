package edge

import (
	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/gateway/checkapi"
	"github.com/weirmeter/weir/internal/gateway/rls"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// GatewayFlags configure the ways in for applications and gateways.
type GatewayFlags struct {
	RLS        string `name:"rls" placeholder:"ADDR" help:"Where to serve Envoy's rate limit service."`
	CheckToken string `placeholder:"TOKEN" help:"What guards /v1/check, /v1/forward-auth and --rls. Without it they are served only on loopback. Prefer the variable."`

	RLSTLS daemon.Certificate `embed:"" prefix:"rls-tls-"`
}

// Gateways are the check API and, if asked for, the rate limit service. They are unavailable until an edge starts.
type Gateways struct {
	// RLSAddress is the one bound, or empty.
	RLSAddress string

	checks *checkapi.API
	rls    *rls.Server
}

// OpenGateways mounts the check API on the process's --api, and binds --rls.
func OpenGateways(p *daemon.Process, f GatewayFlags) (*Gateways, error) {
	token := gateway.Token(f.CheckToken)
	if err := access.CheckLength("WEIR_CHECK_TOKEN", f.CheckToken, f.RLS); err != nil {
		return nil, err
	}
	g := &Gateways{checks: checkapi.New(token, p.APIAddress)}
	p.API.HandleHot(g.checks.Handlers())
	if f.RLS == "" {
		return g, nil
	}
	secure, err := f.RLSTLS.Load("rls", p.Log)
	if err != nil {
		return nil, err
	}
	if g.rls, err = rls.Listen(f.RLS, token, secure); err != nil {
		return nil, err
	}
	g.RLSAddress = g.rls.Address
	p.Go("rls", g.rls.Run)
	p.Log.Info().Str("listener", "rls").Str("address", g.RLSAddress).Msg("listening")
	return g, nil
}

// serve answers through enf until stop, which must come before enf closes.
func (g *Gateways) serve(p *daemon.Process, enf *enforcer.Enforcer) (stop func()) {
	shared := gateway.New(decide.Behind(enf.Middleware(nil)), p.Log)
	if g.checks.Serve(shared); g.rls != nil {
		g.rls.Serve(shared)
	}
	return func() {
		if g.rls != nil {
			g.rls.Drain()
		}
		shared.Close()
	}
}
