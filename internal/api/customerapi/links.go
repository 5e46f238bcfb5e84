package customerapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
)

const maxLinkLife = 90 * 24 * time.Hour

// A NewLink asks for a link.
type NewLink struct {
	ExpiresIn string `json:"expires_in,omitempty" example:"1h" doc:"At first 24h, and 2160h (90 days) at most."`
}

// A Link opens one account's page to whoever holds it.
type Link struct {
	Account    string    `json:"account"`
	Registered bool      `json:"registered" doc:"An account that is not registered may still have usage."`
	Path       string    `json:"path" doc:"What follows the address at which customers reach this program."`
	Token      string    `json:"token" doc:"The bearer token for /v1/me, which is also in path."`
	Expires    time.Time `json:"expires"`
}

type linksPath struct {
	ID string `path:"id"`
}

type linkOrder struct {
	ID   string `path:"id"`
	Body *NewLink
}

func (c calls) mountLinks() {
	huma.Register(c.server.Admin, huma.Operation{
		OperationID: "create-link", Method: http.MethodPost, Path: "/v1/accounts/{id}/links", Tags: []string{"customers"},
		DefaultStatus: http.StatusCreated, MaxBodyBytes: 1 << 10,
		Summary: "Make a signed link to an account's page", Description: "It ends when it expires, the account's links are revoked or the admin token changes.",
	}, c.link)
	huma.Register(c.server.Admin, huma.Operation{
		OperationID: "revoke-links", Method: http.MethodDelete, Path: "/v1/accounts/{id}/links", Tags: []string{"customers"},
		Summary: "Revoke every link made so far to an account's page",
	}, func(ctx context.Context, in *linksPath) (*struct{}, error) {
		return nil, api.RegistryError(c.Registry.EndLinks(ctx, in.ID))
	})
}

func (c calls) link(ctx context.Context, in *linkOrder) (*api.Reply[Link], error) {
	if err := accounts.CheckID(in.ID); err != nil {
		return nil, api.RegistryError(err)
	}
	life, err := time.ParseDuration(cmp.Or(cmp.Or(in.Body, &NewLink{}).ExpiresIn, "24h"))
	if err != nil || life < time.Second || life > maxLinkLife {
		return nil, huma.Error422UnprocessableEntity("expires_in must be a duration from 1s to 2160h, such as 15m or 72h")
	}
	_, missing := c.Registry.GetAccount(ctx, in.ID)
	if errors.Is(missing, accounts.ErrUnavailable) { // A link from a mirror that is behind could be revoked already.
		return nil, api.RegistryError(missing)
	}
	expires := time.Now().Add(life).UTC().Truncate(time.Second)
	token := c.server.Guard.NewLink(in.ID, expires)
	// A browser sends no fragment, so the token stays out of access logs.
	return api.ReplyWith(Link{in.ID, missing == nil, "/portal/#" + token, token, expires}), nil
}
