package billingapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/billing"
)

// A StatementQuery names a statement.
type StatementQuery struct {
	ID     string `path:"id"`
	Period string `query:"period" doc:"The month that the period starts in, as 2026-06. Default: the current period."`
}

func (p Query) mountStatement(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "get-statement", Method: http.MethodGet, Path: "/v1/accounts/{id}/statement", Tags: tags,
		Summary: "Get a closed statement, or preview an open one",
	}, p.Statement)
}

// Statement answers GET /v1/accounts/{id}/statement.
func (p Query) Statement(ctx context.Context, in *StatementQuery) (*api.Reply[billing.Statement], error) {
	return reply(p.Books.Statement(ctx, in.ID, in.Period))
}

type closeQuery struct {
	ID     string `path:"id"`
	Period string `query:"period" required:"true" doc:"The month that the period starts in, as 2026-06."`
}

func (p Ingest) mountClose(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "close-statement", Method: http.MethodPost, Path: "/v1/accounts/{id}/statement/close", Tags: tags,
		Summary: "Close an ended period ahead of close_after", Description: "Closing it again gives the same statement.",
	}, func(ctx context.Context, in *closeQuery) (*api.Reply[billing.Statement], error) {
		closer, err := p.Closer(ctx)
		if err != nil {
			return nil, status(err)
		}
		return reply(closer.Close(ctx, in.ID, in.Period))
	})
}
