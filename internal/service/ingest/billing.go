package ingest

import "github.com/weirmeter/weir/internal/service/daemon"

// BillingFlags are the flags for billing, of both ingest and `weir up`.
type BillingFlags struct{}

func (in *Ingest) startBilling(*daemon.Process, BillingFlags) error { return nil }
