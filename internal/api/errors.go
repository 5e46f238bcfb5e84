package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
)

// RegistryError gives an error of the registry its status. It returns nil for nil.
func RegistryError(err error, details ...error) error {
	switch {
	case errors.Is(err, accounts.ErrInvalid):
		return huma.Error422UnprocessableEntity(err.Error(), details...)
	case errors.Is(err, accounts.ErrNotFound):
		return huma.Error404NotFound(err.Error(), details...)
	case errors.Is(err, accounts.ErrConflict):
		return huma.Error409Conflict(err.Error(), details...)
	case errors.Is(err, accounts.ErrUnavailable):
		return huma.Error503ServiceUnavailable("NATS did not answer in time: try again", err)
	}
	return err
}

// explain finishes a problem. It drops the input that huma quotes, which may hold a secret, puts the first causes in
// the detail, and logs the server's own failures.
func (s *Server) explain(ctx huma.Context, _ string, v any) (any, error) {
	p, ok := v.(*huma.ErrorModel)
	if !ok {
		return v, nil
	}
	const mostErrors = 20
	p.Type, p.Errors = "about:blank", p.Errors[:min(len(p.Errors), mostErrors)]
	var causes []string
	for _, e := range p.Errors {
		e.Value = nil
		causes = append(causes, strings.TrimPrefix(e.Location+": "+e.Message, ": "))
	}
	if p.Detail == "validation failed" {
		p.Detail = strings.Join(causes, "; ")
	}
	if p.Status >= http.StatusInternalServerError && ctx.Context().Err() == nil {
		s.log.Error().Str("operation", ctx.Operation().OperationID).Strs("causes", causes).Msg(p.Detail)
	}
	if p.Status >= http.StatusInternalServerError && classOf(ctx.Operation()) == access.Customer {
		p.Detail, p.Errors = "this cannot be read now: try again", nil // The cause names the operator's machines.
	}
	return p, nil
}
