package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// ownKey marks the context of a request that the server made to itself.
type ownKey struct{}

func isOwn(ctx context.Context) bool { return ctx.Value(ownKey{}) != nil }

// Ask calls one of the server's own GET operations as a reader, for an operation that is a narrower view of it. A
// refusal is a *huma.ErrorModel.
func Ask[T any](ctx context.Context, s *Server, target string) (result T, err error) {
	r, err := http.NewRequestWithContext(context.WithValue(ctx, ownKey{}, true), http.MethodGet, target, http.NoBody)
	if err != nil {
		return result, err
	}
	w := &answer{header: http.Header{}}
	if s.ServeHTTP(w, r); w.status == http.StatusOK {
		err = json.Unmarshal(w.Bytes(), &result)
		return result, err
	}
	refusal := &huma.ErrorModel{Status: w.status}
	if err := json.Unmarshal(w.Bytes(), refusal); err != nil {
		return result, err
	}
	return result, refusal
}

type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }
