package query

import (
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/service/daemon"
)

func mountBilling(p *daemon.Process, l *ledger.Ledger, b *bus.Bus, mirror *accounts.Mirror) {
	books := &billing.Books{Ledger: l, Terms: billing.Follow(mirror), Now: time.Now}
	billingapi.Query{Books: books, Quotas: quota.NewReader(mirror, b)}.Mount(p.API)
}
