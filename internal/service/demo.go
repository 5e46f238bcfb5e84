package service

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/demo"
	"github.com/weirmeter/weir/internal/service/daemon"
)

// settleDemo starts the demo and returns its key, but only if no real upstream or other enforcer could honour that
// key. Otherwise it revokes any key that a killed demo left behind.
func settleDemo(ctx context.Context, p *daemon.Process, c Config, r *accounts.Registry) (secret string, err error) {
	if c.Policy != "" || c.Upstream != "" || c.NATS != "" || c.NATSListen != "" {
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

// serveDemoUpstream returns its URL. It is not one of the process's listeners, since it must outlast the proxy's.
func serveDemoUpstream(p *daemon.Process) (string, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: http.HandlerFunc(demo.Upstream), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(socket) }() // Should it fail, the proxy says that its upstream is away.
	p.Defer(server.Close)
	p.Log.Info().Msg("there is no --upstream, so the proxy forwards to a demo")
	return "http://" + socket.Addr().String(), nil
}
