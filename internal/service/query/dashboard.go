package query

import (
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/customerapi"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/dashboard"
	"github.com/weirmeter/weir/internal/service/daemon"
)

func mountDashboard(p *daemon.Process, b *bus.Bus, mirror *accounts.Mirror) error {
	if err := p.API.Guard.Follow(mirror); err != nil {
		return err
	}
	dashboard.Part{Mirror: mirror, Bus: b}.Mount(p.API)
	customerapi.Part{Mirror: mirror}.Mount(p.API)
	p.Log.Info().Str("address", p.APIAddress+dashboard.Path).
		Msg("log in to the dashboard with WEIR_ADMIN_TOKEN or, if `weir up` generated it, the file admin-token in the data folder")
	return nil
}

// mountRegistry lets the dashboard of a standalone query manage accounts and keys, which are otherwise ingest's calls.
func mountRegistry(p *daemon.Process, r *accounts.Registry) {
	ingestapi.Part{Registry: r}.Mount(p.API.ForSessions(
		"list-accounts", "get-account", "put-account", "list-keys", "create-key", "rotate-key", "revoke-key",
	))
}
