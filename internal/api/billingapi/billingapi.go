// Package billingapi is the part of the API for statements, exports and pushes to Stripe.
package billingapi

import (
	"context"
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/stripe"
)

var tags = []string{"billing"}

// Ingest is the operations that ingest serves. Its functions wait for the ledger.
type Ingest struct {
	Closer func(context.Context) (*billing.Closer, error)
	Pusher func(context.Context) (*stripe.Pusher, error)
}

// Mount registers them.
func (p Ingest) Mount(s *api.Server) {
	p.mountClose(s.Admin)
	p.mountPush(s.Admin)
}

// Query is the operations that query serves.
type Query struct {
	Books  *billing.Books
	Quotas *quota.Reader
}

// Mount registers them.
func (p Query) Mount(s *api.Server) {
	p.mountStatement(s.Admin)
	p.mountExports(s.Admin)
}

// status gives an error its status.
func status(err error) huma.StatusError {
	if known, ok := errors.AsType[huma.StatusError](api.RegistryError(err)); ok {
		return known
	}
	if errors.As(err, new(*ledger.QueryError)) {
		return huma.Error422UnprocessableEntity(err.Error())
	}
	if errors.As(err, new(stripe.SetupError)) || errors.Is(err, quota.ErrNoPolicy) {
		return huma.Error409Conflict(err.Error())
	}
	return huma.Error503ServiceUnavailable(err.Error())
}

func reply[T any](body *T, err error) (*api.Reply[T], error) {
	if err != nil {
		return nil, status(err)
	}
	return api.ReplyWith(*body), nil
}
