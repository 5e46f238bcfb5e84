package dashboard

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/api"
)

const sessionLife = 12 * time.Hour

var tags = []string{"dashboard"}

// A Login asks for a session.
type Login struct {
	Token string `json:"token" doc:"The admin token or the read token."`
}

// A Session is what the page keeps of a login.
type Session struct {
	Role    string    `json:"role" enum:"admin,read"`
	Expires time.Time `json:"expires"`
	Proof   string    `json:"proof" doc:"Send it in the Weir-Session header, with the cookie."`
}

type loginOrder struct {
	Origin string `header:"Origin" hidden:"true"`
	Body   Login
}

type loginReply struct {
	Cookie http.Cookie `header:"Set-Cookie"`
	Body   Session
}

type logoutReply struct {
	Cookie http.Cookie `header:"Set-Cookie"`
}

func mountSessions(s *api.Server) {
	huma.Register(s.Admin, huma.Operation{
		OperationID: "log-in", Method: http.MethodPost, Path: "/v1/session", Tags: tags, Metadata: api.Allow(access.Open),
		DefaultStatus: http.StatusCreated, MaxBodyBytes: 16 << 10, Summary: "Log in to the dashboard",
	}, func(ctx context.Context, in *loginOrder) (*loginReply, error) {
		caller, _ := access.From(ctx)
		session, refusal := s.Guard.NewSession(caller, strings.TrimSpace(in.Body.Token), time.Now().Add(sessionLife))
		if refusal != nil && refusal.Status == http.StatusUnauthorized {
			return nil, huma.Error401Unauthorized("that is neither the admin token nor the read token")
		} else if refusal != nil {
			return nil, huma.ErrorWithHeaders(huma.NewError(refusal.Status, refusal.Detail), http.Header{"Retry-After": {"1"}})
		}
		session.Cookie.Secure = strings.HasPrefix(in.Origin, "https:") // Only the browser knows of TLS that ends before Weir.
		return &loginReply{session.Cookie, Session{session.Role.String(), session.Expires, session.Proof}}, nil
	})
	huma.Register(s.Admin, huma.Operation{
		OperationID: "log-out", Method: http.MethodDelete, Path: "/v1/session", Tags: tags, Metadata: api.Allow(access.Open),
		Summary: "Remove the session's cookie",
	}, func(context.Context, *struct{}) (*logoutReply, error) { return &logoutReply{s.Guard.NoSession()}, nil })
}
