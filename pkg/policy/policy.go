// Package policy reads Weir's policy file: who is calling, what each route costs, which limits apply, how usage is
// priced and what a refusal says.
//
// [Parse] checks a file and compiles it for the request path. A [Policy] and everything it points to are read-only, and
// so safe for concurrent use.
package policy

import (
	"net/netip"
	"time"
)

// A Policy is a checked and compiled policy file, with every default filled in. Only [Parse] and [Load] make one.
type Policy struct {
	// Source is the file as it was given.
	Source []byte

	Identify       Identify
	TrustedProxies Networks
	Plans          map[string]*Plan
	// Routes are in file order.
	Routes []*Route
	// Limits holds every limit of the routes and plans, at its [Limit.Index].
	Limits []*Limit
	// Credits holds a limit for each meter that can be prepaid: see [Policy.Credit]. Their indexes follow those of Limits.
	Credits []*Limit
	// Meters holds the file's own meters, not the built-in ones.
	Meters  map[string]*Meter
	Refusal *Refusal
	Headers Headers
	// Unbilled statuses are neither billed nor charged to a quota.
	Unbilled StatusSet
	// CloseAfter is how long after its end a billing period closes.
	CloseAfter time.Duration
	OnOutage   Outage

	router router
}

// Identify says how a request names its caller.
type Identify struct {
	// Key lists where the API key may be, in the order to try: Bearer, Header, Query or Path.
	Key []Source
	// Forward passes the key on to the upstream.
	Forward bool
	// Person lists where the end user's id may be: Header, Query or Path. Believe a Header only from a trusted proxy.
	Person []Source
}

// Networks is a set of address ranges.
type Networks []netip.Prefix

// Contains reports whether addr is in one of the networks, whatever its zone and IPv4 mapping.
func (n Networks) Contains(addr netip.Addr) bool {
	for _, prefix := range n {
		if prefix.Contains(addr.Unmap().WithZone("")) {
			return true
		}
	}
	return false
}

// Headers says which rate limit headers a checked response carries.
type Headers struct {
	// XRateLimit is X-RateLimit-Limit, -Remaining and -Reset.
	XRateLimit bool
	// IETF is RateLimit and RateLimit-Policy.
	IETF bool
}

// Outage is what an edge does with a strict limit when its lease is spent and it cannot get another.
type Outage uint8

const (
	// OutageLocal spends the edge's share of the last known remainder.
	OutageLocal Outage = iota
	// OutageRefuse answers 503.
	OutageRefuse
)

// A Plan is what an account is allowed and what it pays.
type Plan struct {
	Name   string
	Limits []*Limit
	// Price is nil for a plan that is not billed.
	Price *Price
	// Prepaid names the meters whose use needs credits, beyond any quota.
	Prepaid []string
	// ReadsBody says that some limit counts by a field of the body.
	ReadsBody bool
}

// Limit returns the plan's limit with that name, or nil.
func (p *Plan) Limit(name string) *Limit { return named(p.Limits, name) }

// A Route is what requests that match one pattern cost and must pass. Decide a request by its [Match], which allows for
// the other routes that its spelling could reach.
type Route struct {
	// Pattern is the ServeMux pattern. It is empty for the route of requests that match none.
	Pattern string
	// CU is the cost of a request or, with JSONRPC, of a call whose method is not listed.
	CU int64
	// JSONRPC is nil unless the route is priced by JSON-RPC method.
	JSONRPC map[string]Cost
	// Limits apply on top of the plan's. Routes that name the same limit hold the same pointer.
	Limits         []*Limit
	Public, Exempt bool

	pattern   pattern
	rewrite   []segment
	methods   map[string]method // JSONRPC, with names to label events by
	folded    map[string]Cost   // JSONRPC by folded method
	readsBody bool
}
