package decide

import (
	"errors"
	"net/http"

	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/internal/problem"
)

// Unverified is the answer to a caller that can be neither confirmed nor ruled out.
var Unverified = problem.New(http.StatusServiceUnavailable, "The caller cannot be verified just now.")

var (
	noKey       = problem.New(http.StatusUnauthorized, "The request has no API key.")
	badKey      = problem.New(http.StatusUnauthorized, "The API key is unknown or revoked.")
	guessing    = problem.New(http.StatusTooManyRequests, "This address has sent too many unknown API keys.")
	noCredits   = problem.New(http.StatusPaymentRequired, "The account has too few prepaid credits left for this request.")
	badIdentity = problem.New(http.StatusInternalServerError, "The caller has no valid account and plan.")
	noPolicy    = problem.New(http.StatusServiceUnavailable, "No policy has been loaded yet.")
	noLease     = problem.New(http.StatusServiceUnavailable, "A limit cannot be checked just now.")
	crowded     = problem.New(http.StatusServiceUnavailable, "Too many different subjects are being counted to take a new one just now.")
	spoolFull   = problem.New(http.StatusServiceUnavailable, "Usage cannot be recorded just now.")
	closing     = problem.New(http.StatusServiceUnavailable, "The server is shutting down.")
)

// unreadable is the answer to a request that cannot be routed, priced or counted.
func unreadable(err error) *problem.Problem {
	if errors.Is(err, errCrowded) {
		return crowded
	}
	if errors.Is(err, payload.ErrTooLarge) {
		return problem.New(http.StatusRequestEntityTooLarge, err.Error())
	}
	return problem.New(http.StatusBadRequest, err.Error())
}
