package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/problem"
)

// ProofHeader carries the half of a session that the page keeps. A browser sends a cookie to every port of a host, and
// so through the proxy to the upstream, but keeps a page's storage to its origin. Neither half works alone.
const ProofHeader = "Weir-Session"

// A Session is an operator's login to the dashboard.
type Session struct {
	Caller
	Cookie http.Cookie
	Proof  string
}

// NewSession starts a session for the caller of an Open route, if it holds a token. It needs [Guard.Follow].
func (g *Guard) NewSession(from Caller, token string, expires time.Time) (s Session, refusal *problem.Problem) {
	if s.Caller, refusal = g.holder(token, from.address); refusal != nil {
		return Session{}, refusal
	}
	s.Proof, s.Cookie, s.Expires = rand.Text(), g.NoSession(), expires.UTC().Truncate(time.Second)
	s.Cookie.Value, s.Cookie.MaxAge = g.sessions(token).sign(newPass(digest(s.Proof), s.Expires, 0)), int(time.Until(expires).Seconds())
	return s, nil
}

// NoSession returns the cookie that removes a session. Its name differs between fleets, since several may share a host.
func (g *Guard) NoSession() http.Cookie {
	name := "weir_session_" + hex.EncodeToString(g.signer("cookie name", "")[:4])
	return http.Cookie{Name: name, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteStrictMode}
}

func (g *Guard) sessions(token string) signer { return g.signer("session 1", token) }

func (g *Guard) session(r *http.Request) (Caller, bool) {
	proof := r.Header.Get(ProofHeader)
	if proof == "" || g.mirror.Load() == nil {
		return Caller{}, false
	}
	for _, cookie := range r.CookiesNamed(g.NoSession().Name) {
		for _, token := range []string{g.tokens.Read, g.tokens.Admin} {
			if p, err := g.sessions(token).read(cookie.Value); err == nil && p.Subject == digest(proof) {
				role, ok := g.tokens.role(token)
				return Caller{Role: role, Expires: p.ExpiresAt.UTC()}, ok
			}
		}
	}
	return Caller{}, false
}

func digest(proof string) string {
	sum := sha256.Sum256([]byte(proof))
	return hex.EncodeToString(sum[:])
}
