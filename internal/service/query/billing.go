package query

import (
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/daemon"
)

func mountBilling(*daemon.Process, *ledger.Ledger, *bus.Bus, *accounts.Mirror) {}
