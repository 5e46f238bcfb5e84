package access

import (
	"hash/maphash"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/clientip"
	"github.com/weirmeter/weir/internal/problem"
)

// A Guard checks the credentials of requests. It is safe for concurrent use.
type Guard struct {
	tokens Tokens
	mirror atomic.Pointer[accounts.Mirror]
	// tokenGuesses and keyGuesses pace wrong secrets by address, and calls paces each account's keys and its links.
	tokenGuesses, keyGuesses, calls *pacer
	// wrong holds hashes of the latest wrong tokens. One that comes again is a client that is out of date, and not a guess.
	wrong  [256]atomic.Uint64
	wrongs atomic.Uint64 // how many it has taken
	seed   maphash.Seed
}

// NewGuard returns a guard that knows only tokens until [Guard.Follow].
func NewGuard(t Tokens) *Guard {
	return &Guard{
		tokens: t, seed: maphash.MakeSeed(),
		tokenGuesses: newPacer(time.Second, 30), keyGuesses: newPacer(time.Second, 30), calls: newPacer(time.Second/2, 100),
	}
}

// Follow makes the guard take sessions, links and API keys too, and believe trusted proxies. The mirror must be ready.
func (g *Guard) Follow(m *accounts.Mirror) { g.mirror.Store(m) }

var (
	errToken     = problem.New(http.StatusUnauthorized, "Send the admin token as Authorization: Bearer TOKEN.")
	errTokens    = problem.New(http.StatusTooManyRequests, "Too many wrong tokens came from this address.")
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
		return Caller{Role: Open, address: g.address(r)}, nil
	case Customer:
		return g.customer(r)
	}
	caller, refusal := g.operator(r)
	if refusal == nil && caller.Role != Admin && class != Read {
		return Caller{}, errReadOnly
	}
	return caller, refusal
}

func (g *Guard) operator(r *http.Request) (Caller, *problem.Problem) {
	caller, ok := g.session(r)
	switch {
	case !ok:
		return g.holder(bearer(r), g.address(r))
	case crossOrigin.Check(r) != nil:
		return Caller{}, errCrossSite
	}
	return caller, nil
}

// holder holds up a short token from an address that is guessing even if it is right, or the answer would still tell
// right from wrong. A long one needs no such help, and always passes: no guesser can lock its holder out.
func (g *Guard) holder(token, address string) (Caller, *problem.Problem) {
	role, right := g.tokens.role(token)
	guesses, hash := g.tokenGuesses.of(address), maphash.String(g.seed, token)
	switch {
	case right && (len(token) >= safeLength || guesses.Tokens() >= 1):
		return Caller{Role: role}, nil
	case token == "" || g.seen(hash):
		return Caller{}, errToken
	case right || guesses.Tokens() < 1:
		return Caller{}, errTokens
	}
	guesses.Reserve() // It may go into debt, so guesses made at once are all paid for.
	g.wrong[g.wrongs.Add(1)%uint64(len(g.wrong))].Store(hash)
	return Caller{}, errToken
}

func (g *Guard) seen(hash uint64) bool {
	for i := range g.wrong {
		if g.wrong[i].Load() == hash {
			return true
		}
	}
	return false
}

// address names the client, for pacing.
func (g *Guard) address(r *http.Request) string {
	address := clientip.Parse(r.RemoteAddr)
	if m := g.mirror.Load(); m != nil && m.Policy() != nil {
		address = clientip.Resolve(address, r.Header.Values("X-Forwarded-For"), m.Policy().TrustedProxies.Contains)
	}
	subject := clientip.Subject(address)
	return string(subject[:])
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
