package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/problem"
)

// Tokens are the operators' secrets. An empty one admits nobody.
type Tokens struct{ Admin, Read string }

// A Guard checks the credentials of requests. It is safe for concurrent use.
type Guard struct {
	tokens    Tokens
	customers atomic.Pointer[customers]
}

// NewGuard returns a guard that knows only tokens until [Guard.Follow].
func NewGuard(t Tokens) *Guard { return &Guard{tokens: t} }

// Follow makes the guard take sessions, links and API keys too. The mirror must be ready.
func (g *Guard) Follow(m *accounts.Mirror) error {
	switch {
	case g.tokens.Read != "" && g.tokens.Read == g.tokens.Admin:
		return errors.New("WEIR_READ_TOKEN must not be the admin token")
	case strings.ContainsFunc(g.tokens.Read, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("WEIR_READ_TOKEN cannot be sent in a header: it must be printable ASCII, without spaces or line ends")
	}
	g.customers.Store(newCustomers(m))
	return nil
}

var (
	errToken     = problem.New(http.StatusUnauthorized, "Send the admin token as Authorization: Bearer TOKEN.")
	errReadOnly  = problem.New(http.StatusForbidden, "The read token cannot make this call: it needs the admin token.")
	errCrossSite = problem.New(http.StatusForbidden, "The dashboard takes no request from another site.")

	crossOrigin = http.NewCrossOriginProtection()
)

// Admit returns who made a request to a route of the class, or the problem to answer with.
func (g *Guard) Admit(r *http.Request, class Class) (Caller, *problem.Problem) {
	switch class {
	case Open:
		if crossOrigin.Check(r) != nil {
			return Caller{}, errCrossSite
		}
		return Caller{Role: Open}, nil
	case Customer:
		return g.customer(r)
	}
	role, ok := g.role(bearer(r))
	caller := Caller{Role: role}
	if !ok {
		if caller, ok = g.session(r); ok && crossOrigin.Check(r) != nil {
			return Caller{}, errCrossSite
		}
	}
	switch {
	case !ok:
		return Caller{}, errToken
	case caller.Role != Admin && class != Read:
		return Caller{}, errReadOnly
	}
	return caller, nil
}

// role tries the read token first, so that giving both one value cannot let a reader write.
func (g *Guard) role(token string) (role Class, ok bool) {
	if matches(token, g.tokens.Read) {
		return Read, true
	}
	return Admin, matches(token, g.tokens.Admin)
}

// matches compares digests, which takes as long whatever the lengths.
func matches(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && token != ""
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
