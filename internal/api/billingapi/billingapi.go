// Package billingapi is the part of the API for statements and exports.
package billingapi

import "github.com/weirmeter/weir/internal/api"

// Ingest is the operations that ingest serves.
type Ingest struct{}

// Mount registers them.
func (Ingest) Mount(*api.Server) {}

// Query is the operations that query serves.
type Query struct{}

// Mount registers them.
func (Query) Mount(*api.Server) {}
