package queryapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/replay"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	linesType = "application/jsonl"
	// lineTimeout is how long a client has to take a line. It stands in for the server's bound on a whole answer.
	lineTimeout = time.Minute
)

// A ReplayLine is one line of a replay's answer. The last has Report or Error.
type ReplayLine struct {
	Progress *ReplayProgress `json:"progress,omitempty"`
	Report   *replay.Report  `json:"report,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// ReplayProgress says how many events have been read, of about how many.
type ReplayProgress struct {
	Done  uint64 `json:"done"`
	Total uint64 `json:"total"`
}

type replayOrder struct {
	Span
	RawBody []byte `contentType:"application/yaml"`
}

type replayCalls struct {
	Part
	running chan struct{} // holds the one replay that may run
}

func (p Part) mountReplay(a huma.API) {
	line := a.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[ReplayLine](), true, "")
	huma.Register(a, huma.Operation{
		OperationID: "replay", Method: http.MethodPost, Path: "/v1/replay", Tags: []string{"usage"},
		Summary:      "Run recorded traffic through a proposed policy",
		Description:  "It changes nothing. The answer is JSON Lines: progress, and then the report or an error.",
		MaxBodyBytes: policy.MaxSize, BodyReadTimeout: 30 * time.Second,
		Responses: map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{linesType: {Schema: line}}}},
	}, replayCalls{p, make(chan struct{}, 1)}.replay)
}

func (c replayCalls) replay(ctx context.Context, in *replayOrder) (*huma.StreamResponse, error) {
	proposed, err := policy.Parse("policy", in.RawBody)
	if err != nil {
		return nil, huma.Error422UnprocessableEntity(err.Error())
	}
	if err := accounts.CheckPolicy(proposed); err != nil {
		return nil, api.RegistryError(err)
	}
	config := replay.Config{Ledger: c.Ledger, Mirror: c.Mirror, Policy: proposed}
	if config.From, config.To, _, err = in.resolve(nil, time.Now()); err != nil {
		return nil, err
	}
	if !config.From.Before(config.To) {
		return nil, huma.Error422UnprocessableEntity("from must be before to")
	}
	c.catchUp(ctx)
	select {
	case c.running <- struct{}{}:
	default:
		return nil, huma.Error429TooManyRequests("another replay is running: try again when it ends")
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		out.SetHeader("Content-Type", linesType)
		_, w := humago.Unwrap(out)
		send := func(line ReplayLine) error {
			control := http.NewResponseController(w)
			return errors.Join(control.SetWriteDeadline(time.Now().Add(lineTimeout)), json.NewEncoder(w).Encode(line), control.Flush())
		}
		config.Progress = func(done, total uint64) error { return send(ReplayLine{Progress: &ReplayProgress{done, total}}) }
		var last ReplayLine
		var err error
		func() {
			defer func() { <-c.running }()
			last.Report, err = replay.Run(out.Context(), config)
		}()
		if err != nil {
			last.Error = err.Error()
		}
		_ = send(last) // A client that has gone needs no answer.
	}}, nil
}
