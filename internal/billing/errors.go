package billing

import (
	"errors"
	"fmt"

	"github.com/weirmeter/weir/internal/accounts"
)

// ErrBehind says that a period cannot close yet, since the log holds events that the ledger lacks.
var ErrBehind = errors.New("the ledger has not caught up with the log: try again shortly")

// A refusal is the caller's mistake. Its kind is one of the errors of package accounts, which the API gives a status.
type refusal struct {
	kind  error
	cause string
}

func (r refusal) Error() string { return r.cause }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

var errNoPolicy = refuse(accounts.ErrConflict, "there is no policy yet, so nothing has a price")
