package ingest

import (
	"github.com/weirmeter/weir/internal/api/upkeepapi"
	"github.com/weirmeter/weir/internal/service/daemon"
)

func (in *Ingest) mountUpkeep(p *daemon.Process) {
	upkeepapi.Part{Bus: in.Bus, Mirror: in.Registry.Mirror, Ledger: in.Ledger}.Mount(p.API)
}
