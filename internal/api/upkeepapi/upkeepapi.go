// Package upkeepapi is ingest's part of the API that verifies, rebuilds and backs up.
package upkeepapi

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
	"github.com/weirmeter/weir/internal/backup"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/verify"
)

const (
	linesType   = "application/jsonl"
	archiveType = "application/octet-stream"
	// stallTimeout is how long a client may leave an answer unread. It replaces the server's bound on a whole one.
	stallTimeout = 4 * time.Minute
	ledgerWait   = 10 * time.Second
)

var tags = []string{"upkeep"}

// A Part serves the calls.
type Part struct {
	Bus    *bus.Bus
	Mirror *accounts.Mirror
	// Ledger waits until the ledger is migrated.
	Ledger func(context.Context) (*ledger.Ledger, error)
}

// UpkeepOptions is the body of a verification or a rebuild.
type UpkeepOptions struct {
	WaitSeconds int `json:"wait_seconds,omitempty" default:"60" minimum:"1" maximum:"86400" doc:"How long a request may be in flight."`
}

// An UpkeepLine is one line of the answer. The last has Findings or Error.
type UpkeepLine struct {
	Progress *verify.Stage    `json:"progress,omitempty"`
	Findings *verify.Findings `json:"findings,omitempty"`
	Error    string           `json:"error,omitempty"`
}

// Mount registers the operations.
func (p Part) Mount(s *api.Server) {
	checking := make(chan struct{}, 1) // Each reads all the raw events.
	p.mountCheck(s.Admin, checking, "verify", "Compare rollups and live counters with raw events", verify.Checker.Verify)
	p.mountCheck(s.Admin, checking, "rebuild", "Derive rollups and live counters from raw events again", verify.Checker.Rebuild)

	copying := make(chan struct{}, 1)
	huma.Register(s.Admin, huma.Operation{
		OperationID: "backup", Method: http.MethodPost, Path: "/v1/backup", Tags: tags, Summary: "Download a backup",
		Responses: map[string]*huma.Response{"200": {
			Description: "The archive, which holds the hashing secret. A failure midway breaks the connection.",
			Content:     map[string]*huma.MediaType{archiveType: {}},
		}},
	}, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		return p.alone(ctx, copying, "another backup", archiveType, func(c huma.Context, l *ledger.Ledger, out *stream) {
			err := backup.Write(c.Context(), out, l, p.Bus)
			if err != nil && !out.started {
				_ = huma.WriteErr(s.Admin, c, http.StatusServiceUnavailable, err.Error())
			} else if err != nil {
				_, _ = s.Admin.Transform(c, "", huma.Error500InternalServerError(err.Error())) // This logs it.
				panic(http.ErrAbortHandler)
			}
		})
	})
}

func (p Part) mountCheck(a huma.API, turn chan struct{}, name, summary string, run func(verify.Checker, context.Context) (verify.Findings, error)) {
	line := a.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[UpkeepLine](), true, "")
	huma.Register(a, huma.Operation{
		OperationID: name, Method: http.MethodPost, Path: "/v1/" + name, Tags: tags, Summary: summary, MaxBodyBytes: 1 << 10,
		Description: "The answer is JSON Lines: progress, and then the findings or an error.",
		Responses:   map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{linesType: {Schema: line}}}},
	}, func(ctx context.Context, in *struct{ Body UpkeepOptions }) (*huma.StreamResponse, error) {
		return p.alone(ctx, turn, "another verification or rebuild", linesType, func(c huma.Context, l *ledger.Ledger, out *stream) {
			lines := json.NewEncoder(out)
			findings, err := run(verify.Checker{
				Ledger: l, Bus: p.Bus, Mirror: p.Mirror, Wait: time.Duration(in.Body.WaitSeconds) * time.Second,
				Progress: func(s verify.Stage) error { return lines.Encode(UpkeepLine{Progress: &s}) },
			}, c.Context())
			last := UpkeepLine{Findings: &findings}
			if err != nil {
				last = UpkeepLine{Error: err.Error()}
			}
			_ = lines.Encode(last) // A client that has gone needs no answer.
		})
	})
}

// alone streams the answer of work that runs one at a time. It gives the last one a moment to end, since its client may
// have had the whole answer already.
func (p Part) alone(ctx context.Context, turn chan struct{}, other, mediaType string, work func(huma.Context, *ledger.Ledger, *stream)) (*huma.StreamResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, huma.Error503ServiceUnavailable("the ledger is not open yet: try again")
	}
	select {
	case turn <- struct{}{}:
	case <-time.After(time.Second):
		return nil, huma.Error429TooManyRequests(other + " is running: try again when it ends")
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		defer func() { <-turn }()
		c.SetHeader("Content-Type", mediaType)
		_, w := humago.Unwrap(c)
		work(c, l, &stream{w: w})
	}}, nil
}

// A stream sends each write at once, and may be silent for any time between two.
type stream struct {
	w       http.ResponseWriter
	started bool
}

func (s *stream) Write(p []byte) (int, error) {
	s.started = true
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(stallTimeout))
	n, err := s.w.Write(p)
	return n, errors.Join(err, control.Flush(), control.SetWriteDeadline(time.Time{}))
}
