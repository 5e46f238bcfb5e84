package customerapi

import (
	"cmp"
	"context"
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

type linkOrder struct {
	ID   string `path:"id"`
	Body *NewLink
}

func (c calls) mountLinks() {
	huma.Register(c.server.Admin, huma.Operation{
		OperationID: "create-link", Method: http.MethodPost, Path: "/v1/accounts/{id}/links", Tags: []string{"customers"},
		DefaultStatus: http.StatusCreated, MaxBodyBytes: 1 << 10,
		Summary: "Make a signed link to an account's page", Description: "Nothing is stored. It ends when it expires or the admin token changes.",
	}, c.link)
}

func (c calls) link(ctx context.Context, in *linkOrder) (*api.Reply[Link], error) {
	if err := accounts.CheckID(in.ID); err != nil {
		return nil, api.RegistryError(err)
	}
	life, err := time.ParseDuration(cmp.Or(cmp.Or(in.Body, &NewLink{}).ExpiresIn, "24h"))
	if err != nil || life < time.Second || life > maxLinkLife {
		return nil, huma.Error422UnprocessableEntity("expires_in must be a duration from 1s to 2160h, such as 15m or 72h")
	}
	_, missing := c.Mirror.GetAccount(ctx, in.ID)
	expires := time.Now().Add(life).UTC().Truncate(time.Second)
	token := c.server.Guard.NewLink(in.ID, expires)
	// A browser sends no fragment, so the token stays out of access logs.
	return api.ReplyWith(Link{in.ID, missing == nil, "/portal/#" + token, token, expires}), nil
}
