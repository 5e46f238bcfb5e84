package access

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/clientip"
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

type customers struct {
	mirror *accounts.Mirror
	// guesses paces unknown keys by address, and calls paces each account.
	guesses, calls *pacer
}

func newCustomers(m *accounts.Mirror) *customers {
	return &customers{m, newPacer(time.Second, 30), newPacer(time.Second/2, 100)}
}

// NewLink returns the token of a link to one account. It needs [Guard.Follow].
func (g *Guard) NewLink(account string, expires time.Time) string {
	return linkPrefix + g.links().sign(account, expires)
}

func (g *Guard) links() signer { return g.customers.Load().signer("link 1", g.tokens.Admin) }

func (g *Guard) customer(r *http.Request) (caller Caller, refusal *problem.Problem) {
	c, secret := g.customers.Load(), cmp.Or(bearer(r), r.Header.Get("X-API-Key"))
	if c == nil || secret == "" {
		return Caller{}, errCustomer
	}
	if pass, ok := strings.CutPrefix(secret, linkPrefix); ok {
		caller, refusal = g.link(pass)
	} else {
		caller, refusal = c.key(r, secret)
	}
	if refusal == nil && !c.calls.of(caller.Account).Allow() {
		return Caller{}, errBusy
	}
	return caller, refusal
}

func (g *Guard) link(pass string) (Caller, *problem.Problem) {
	switch account, expires, err := g.links().read(pass); {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Caller{}, errExpired
	case err != nil || account == "":
		return Caller{}, errLink
	default:
		return Caller{Role: Customer, Account: account, Expires: expires}, nil
	}
}

// key holds up even a right key from an address that is guessing, or the answer would still tell right from wrong.
func (c *customers) key(r *http.Request, secret string) (Caller, *problem.Problem) {
	address := clientip.Parse(r.RemoteAddr)
	if rules := c.mirror.Policy(); rules != nil {
		address = clientip.Resolve(address, r.Header.Values("X-Forwarded-For"), rules.TrustedProxies.Contains)
	}
	subject := clientip.Subject(address)
	guesses := c.guesses.of(string(subject[:]))
	if guesses.Tokens() < 1 {
		return Caller{}, errGuessing
	}
	key, _, err := c.mirror.Verify(r.Context(), secret, time.Now())
	if err == nil {
		return Caller{Role: Customer, Account: key.Account}, nil
	}
	guesses.Reserve() // It may go into debt, so guesses made at once are all paid for.
	if errors.Is(err, accounts.ErrUnavailable) {
		return Caller{}, errUnsure
	}
	return Caller{}, errCustomer
}
