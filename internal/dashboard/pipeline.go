package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/bus"
)

const pipelineTimeout = 10 * time.Second

// A Pipeline is the way from the edges to the ledger, as it stands now.
type Pipeline struct {
	Reconciler bool   `json:"reconciler" doc:"Whether one is active. Without it there is no list of edges."`
	Edges      []Edge `json:"edges" nullable:"false"`
	LogLag     string `json:"log_lag" doc:"Batches in the log that the ledger lacks."`
	OutsideLag string `json:"outside_lag" doc:"Messages of outside events and voids that the ledger lacks."`
}

// An Edge is one run of an enforcer.
type Edge struct {
	ID      string `json:"id"`
	Silence string `json:"silence,omitempty" doc:"Seconds since its last report. Absent if it has sent this reconciler none."`
	Away    bool   `json:"away" doc:"It cannot hear the reconciler, and follows on_outage."`
}

func (p Part) mountPipeline(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "get-pipeline", Method: http.MethodGet, Path: "/v1/pipeline", Tags: tags, Summary: "List the edges, and show how far the ledger is behind",
	}, func(ctx context.Context, _ *struct{}) (*api.Reply[Pipeline], error) {
		ctx, cancel := context.WithTimeout(ctx, pipelineTimeout)
		defer cancel()
		pipeline, err := p.pipeline(ctx)
		if err != nil {
			return nil, huma.Error503ServiceUnavailable("NATS or the reconciler did not answer", err)
		}
		return api.ReplyWith(pipeline), nil
	})
}

func (p Part) pipeline(ctx context.Context) (Pipeline, error) {
	log, err := p.Bus.LogReader(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	lag, err := log.Lag(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	outside, err := p.Bus.Backlog(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	roster, err := p.Bus.Roster(ctx)
	if err != nil && !errors.Is(err, bus.ErrNoReconciler) {
		return Pipeline{}, err
	}
	pipeline := Pipeline{err == nil, make([]Edge, len(roster.Members)), strconv.FormatUint(lag, 10), strconv.FormatUint(outside.End-outside.First, 10)}
	for i, m := range roster.Members {
		if pipeline.Edges[i] = (Edge{ID: fmt.Sprintf("%016x", m.Edge), Away: m.Away}); m.Heard != 0 {
			pipeline.Edges[i].Silence = strconv.FormatFloat(roster.At.Sub(m.Heard).Seconds(), 'f', 3, 64)
		}
	}
	return pipeline, nil
}
