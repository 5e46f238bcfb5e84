package access

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/problem"
)

const linkPrefix = "weirlink_"

var (
	errCustomer = problem.New(http.StatusUnauthorized, "Send a valid API key, or a link's token, as Authorization: Bearer.")
	errExpired  = problem.New(http.StatusUnauthorized, "This link has expired. Ask for a new one.")
	errLink     = problem.New(http.StatusUnauthorized, "This link is incomplete or no longer valid. Ask for a new one.")
	errGuessing = problem.New(http.StatusTooManyRequests, "Too many unknown keys came from this address.")
	errBusy     = problem.New(http.StatusTooManyRequests, "This account has asked too often.")
	errUnsure   = problem.New(http.StatusServiceUnavailable, "The key cannot be verified now.")
)

// NewLink returns the token of a link to one account. It needs [Guard.Follow], and a mirror that is up to date.
func (g *Guard) NewLink(account string, expires time.Time) string {
	return linkPrefix + g.links().sign(newPass(account, expires, g.mirror.Load().LinksEnded(account)))
}

func (g *Guard) links() signer { return g.signer("link 1", g.tokens.Admin) }

func (g *Guard) customer(r *http.Request) (caller Caller, refusal *problem.Problem) {
	secret := cmp.Or(bearer(r), r.Header.Get("X-API-Key"))
	if g.mirror.Load() == nil || secret == "" {
		return Caller{}, errCustomer
	}
	text, isLink := strings.CutPrefix(secret, linkPrefix)
	if isLink {
		caller, refusal = g.link(text)
	} else {
		caller, refusal = g.key(r, secret)
	}
	// Links have their own pace, so that whoever finds a key cannot keep the account's owner from its page.
	if refusal == nil && !g.calls.of(fmt.Sprint(isLink, " ", caller.Account)).Allow() {
		return Caller{}, errBusy
	}
	return caller, refusal
}

func (g *Guard) link(text string) (Caller, *problem.Problem) {
	switch p, err := g.links().read(text); {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Caller{}, errExpired
	case err != nil || p.Subject == "" || p.Round < g.mirror.Load().LinksEnded(p.Subject):
		return Caller{}, errLink
	default:
		return Caller{Role: Customer, Account: p.Subject, Expires: p.ExpiresAt.UTC()}, nil
	}
}

// key holds up even a right key from an address that is guessing, or the answer would still tell right from wrong.
func (g *Guard) key(r *http.Request, secret string) (Caller, *problem.Problem) {
	guesses := g.keyGuesses.of(g.address(r))
	if guesses.Tokens() < 1 {
		return Caller{}, errGuessing
	}
	key, _, err := g.mirror.Load().Verify(r.Context(), secret, time.Now())
	if err == nil {
		return Caller{Role: Customer, Account: key.Account, ByKey: true}, nil
	}
	guesses.Reserve()
	if errors.Is(err, accounts.ErrUnavailable) {
		return Caller{}, errUnsure
	}
	return Caller{}, errCustomer
}
