// Package queryapi is the part of the API that answers from the ledger.
package queryapi

import (
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
)

// A Part holds what the operations need.
type Part struct {
	Ledger *ledger.Ledger
	Mirror *accounts.Mirror
	Quotas *quota.Reader
}

// Mount registers the part's operations.
func (p Part) Mount(s *api.Server) {
	p.mountUsage(s.Admin)
	p.mountQuota(s.Admin)
	p.mountRequests(s.Admin)
	p.mountReplay(s.Admin)
}

// ledgerError gives an error of the ledger its status.
func ledgerError(err error) error {
	if bad, ok := errors.AsType[*ledger.QueryError](err); ok {
		return huma.Error422UnprocessableEntity(bad.Cause)
	}
	if errors.Is(err, ledger.ErrBusy) {
		return huma.Error503ServiceUnavailable(ledger.ErrBusy.Error())
	}
	return huma.Error503ServiceUnavailable("the ledger did not answer", err)
}
