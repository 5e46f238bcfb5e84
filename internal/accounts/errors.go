package accounts

import (
	"errors"
	"fmt"
)

// The kinds of refusal. An error of one of these kinds has a message fit for the user, and never holds a secret.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
)

// Why a secret does not identify a caller.
var (
	ErrKeyUnknown = errors.New("the key is unknown")
	ErrKeyRevoked = errors.New("the key is revoked")
)

// ErrUnavailable means that NATS did not answer in time, so a key could not be verified or a change made.
var ErrUnavailable = errors.New("the registry is unavailable")

type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// A RowError is the refusal of an import, for the row at Index.
type RowError struct {
	Index int
	Err   error
}

func (e *RowError) Error() string { return fmt.Sprintf("row %d: %v", e.Index+1, e.Err) }
func (e *RowError) Unwrap() error { return e.Err }
