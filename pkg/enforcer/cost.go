package enforcer

import (
	"net/http"

	"github.com/weirmeter/weir/internal/weircost"
	"github.com/weirmeter/weir/pkg/events"
)

// A Field is a named value that the policy's meters can read: text, or a decimal number in plain notation.
type Field = events.Field

// SetCost gives the request that w answers its true cost, in place of the route's. A handler may call it until it
// returns, before or after it writes the body, and w may be any wrapper of the writer that it was given.
//
// It sets the Weir-Cost header, which the middleware takes out. A negative cu or a bad field is logged and counted in
// [Stats.BadCosts], and leaves the cost as it was.
func SetCost(w http.ResponseWriter, cu int64, fields ...Field) {
	w.Header()[weircost.Header] = []string{weircost.Format(cu, fields)}
}
