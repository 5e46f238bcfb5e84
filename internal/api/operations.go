package api

import (
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirmeter/weir/internal/access"
)

const classKey = "access"

// Allow is the Metadata of an operation that states who may call it. Without it, a GET is [access.Read] and any other
// method is [access.Admin].
func Allow(c access.Class) map[string]any { return map[string]any{classKey: c} }

func classOf(op *huma.Operation) access.Class {
	if c, ok := op.Metadata[classKey].(access.Class); ok {
		return c
	}
	if op.Method == http.MethodGet {
		return access.Read
	}
	return access.Admin
}

var security = map[access.Class][]map[string][]string{
	access.Read:     {{"adminToken": {}}, {"readToken": {}}},
	access.Customer: {{"keyOrLink": {}}},
	access.Open:     {{}},
}

// ForSessions returns a view of s for mounting another program's part. Only its operations with those ids are served,
// and only to the dashboard: to anyone else they are not there.
func (s *Server) ForSessions(ids ...string) *Server { return &Server{Admin: s.newAPI(ids)} }

func (s *Server) newAPI(forSessions []string) huma.API {
	config := huma.DefaultConfig("Weir", "1")
	config.Info.Description = "Rate limits, quotas and usage billing for APIs."
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter must not widen an answer
	config.Transformers = []huma.Transformer{s.explain}
	bearer := &huma.SecurityScheme{Type: "http", Scheme: "bearer"}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"adminToken": bearer, "readToken": bearer, "keyOrLink": bearer}
	config.Security = []map[string][]string{{"adminToken": {}}}
	config.OnAddOperation = append(config.OnAddOperation, func(_ *huma.OpenAPI, op *huma.Operation) {
		if op.Security == nil {
			op.Security = security[classOf(op)]
		}
	})
	return huma.NewAPI(config, adapter{s, forSessions})
}

// adapter puts the guard before every operation, so that none can forget it.
type adapter struct {
	*Server
	forSessions []string
}

func (a adapter) Handle(op *huma.Operation, handler func(huma.Context)) {
	if a.forSessions != nil && !slices.Contains(a.forSessions, op.OperationID) {
		return
	}
	class := classOf(op)
	a.route(op.Method+" "+op.Path, class, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.forSessions != nil && r.Header.Get(access.ProofHeader) == "" {
			errNoRoute.Write(w)
			return
		}
		caller, refusal := a.Guard.Admit(r, class)
		if refusal != nil {
			refusal.Advise(w.Header())
			refusal.Write(w)
			return
		}
		r = r.WithContext(access.With(r.Context(), caller))
		if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" { // what curl -d calls any body
			r.Header.Set("Content-Type", "application/json")
		}
		handler(humago.NewContext(op, r, w))
	}))
}
