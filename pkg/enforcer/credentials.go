package enforcer

import (
	"context"
	"errors"
	"net/http"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

var notIdentified = problem.New(http.StatusUnauthorized, "The request has no valid credentials.")

// credentials are what a request offers to name its caller: a key's secret, or the outcome of Config.Identify.
type credentials struct {
	secret   string
	named    bool
	identity Identity
	failure  *problem.Problem
}

func (who *credentials) read(e *Enforcer, c *decide.Check, r *http.Request) (p *problem.Problem) {
	if e.identify == nil {
		who.secret, p = c.Key()
	} else {
		who.ask(e, c, r)
	}
	return p
}

func (who *credentials) ask(e *Enforcer, c *decide.Check, r *http.Request) {
	id, err := e.identify(r)
	c.ForgetNotes()
	switch {
	case errors.Is(err, ErrUnavailable):
		who.failure = decide.Unverified
	case err != nil || id.Account == "":
		who.failure = notIdentified // the error is the application's, and may quote a credential
	default:
		who.identity, who.named = id, true
	}
}

func (who *credentials) present(ctx context.Context, c *decide.Check) *problem.Problem {
	switch {
	case who.named:
		return c.IdentifyAs(decide.Identity(who.identity))
	case who.failure != nil:
		return c.IdentifyNobody(who.failure)
	default:
		return c.IdentifyKey(ctx, who.secret)
	}
}
