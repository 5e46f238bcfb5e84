// Package access decides who is calling the API: an operator with a token or a session, or a customer with a link or
// a key.
package access

import (
	"context"
	"time"
)

// A Class says who may call a route. The zero value is the narrowest.
type Class uint8

const (
	// Admin routes take the admin token, or its session.
	Admin Class = iota
	// Read routes also take the read token, or its session.
	Read
	// Customer routes take a link or an API key, and answer for its account alone. See [Caller.ByKey].
	Customer
	// Gateway routes check WEIR_CHECK_TOKEN themselves.
	Gateway
	// Open routes take anyone.
	Open
)

func (c Class) String() string { return [...]string{"admin", "read", "customer", "gateway", "open"}[c] }

// A Caller is whoever was let in.
type Caller struct {
	// Role is Admin, Read or Customer.
	Role Class
	// Account is a customer's.
	Account string
	// Expires is the end of the session or link, if the caller has one.
	Expires time.Time
	// ByKey marks a customer who has only an API key, which may sit in an app that anyone can read.
	ByKey bool

	address string
}

type callerKey struct{}

// With returns a context that carries the caller.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns the caller that ctx carries.
func From(ctx context.Context) (c Caller, ok bool) {
	c, ok = ctx.Value(callerKey{}).(Caller)
	return c, ok
}
