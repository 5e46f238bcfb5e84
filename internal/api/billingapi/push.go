package billingapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/stripe"
)

// pushTime is within the server's limit on an answer.
const pushTime = 4 * time.Minute

type pushQuery struct {
	DryRun bool `query:"dry_run" doc:"Say what would be sent, and send nothing."`
}

func (p Ingest) mountPush(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "push-stripe", Method: http.MethodPost, Path: "/v1/push/stripe", Tags: tags,
		Summary: "Send Stripe the usage that it lacks",
	}, func(ctx context.Context, in *pushQuery) (*api.Reply[stripe.PushReport], error) {
		ctx, cancel := context.WithTimeout(ctx, pushTime)
		defer cancel()
		pusher, err := p.Pusher(ctx)
		if err != nil {
			return nil, status(err)
		}
		return reply(pusher.Push(ctx, in.DryRun))
	})
}
