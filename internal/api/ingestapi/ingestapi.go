// Package ingestapi is the part of the API that changes things: the policy, accounts, keys, credits, outside events and voids.
package ingestapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

// A Part holds what the operations need.
type Part struct {
	Registry *accounts.Registry
	Bus      *bus.Bus
	// Ledger waits for the ledger until its context ends.
	Ledger func(context.Context) (*ledger.Ledger, error)
	// Retention is what is wanted of ledger.Retention.
	Retention time.Duration
}

// Mount registers the part's operations.
func (p Part) Mount(s *api.Server) {
	p.mountPolicy(s.Admin)
	p.mountAccounts(s.Admin)
	p.mountKeys(s.Admin)
	p.mountImports(s.Admin)
	p.mountEvents(s.Admin)
	p.mountVoids(s.Admin)
	p.mountCredits(s.Admin)
	p.mountWebhooks(s.Admin)
}

// Paging selects one page of a list.
type Paging struct {
	After string `query:"after" doc:"The previous page's next."`
	Limit int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
}

// stored is the answer of a call that may create something.
type stored[T any] struct {
	Status int
	Body   T
}

func store[T any](body T, created bool) *stored[T] {
	if created {
		return &stored[T]{http.StatusCreated, body}
	}
	return &stored[T]{http.StatusOK, body}
}

// registerStore registers an operation that answers 201 when it creates something and otherwise 200.
func registerStore[I, T any](a huma.API, op huma.Operation, handler func(context.Context, *I) (*stored[T], error)) {
	op.Responses = map[string]*huma.Response{}
	huma.Register(a, op, handler)
	op.Responses["201"] = &huma.Response{Description: "Created", Content: op.Responses["200"].Content}
}
