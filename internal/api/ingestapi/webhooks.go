package ingestapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/webhook"
)

// Webhooks are those that have not been delivered.
type Webhooks struct {
	Waiting uint64            `json:"waiting" doc:"How many are yet to be sent, or wait for a retry."`
	Failed  []webhook.Failure `json:"failed" nullable:"false" doc:"Those given up in the last 90 days, oldest first."`
	Next    uint64            `json:"next,omitempty,string" doc:"Absent on the last page."`
}

type webhookPaging struct {
	After uint64 `query:"after" doc:"The previous page's next."`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

func (p Part) mountWebhooks(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "list-webhooks", Method: http.MethodGet, Path: "/v1/webhooks", Tags: []string{"billing"},
		Summary: "List the webhooks that were given up, and count those that wait",
	}, func(ctx context.Context, in *webhookPaging) (*api.Reply[Webhooks], error) {
		waiting, countErr := p.Bus.WebhooksWaiting(ctx)
		failed, next, err := webhook.Failures(ctx, p.Bus, in.After, in.Limit)
		if err := cmp.Or(countErr, err); err != nil {
			return nil, huma.Error503ServiceUnavailable("the webhooks cannot be read: try again", err)
		}
		return api.ReplyWith(Webhooks{waiting, failed, next}), nil
	})
}
