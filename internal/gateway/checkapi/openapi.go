package checkapi

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/problem"
)

// Scheme names the security scheme of these calls in the OpenAPI document.
const Scheme = "checkToken"

// Describe adds the calls to an OpenAPI document.
func Describe(doc *huma.OpenAPI) {
	doc.Components.SecuritySchemes[Scheme] = &huma.SecurityScheme{
		Type: "apiKey", In: "header", Name: "Weir-Token", Description: "WEIR_CHECK_TOKEN. If that is unset, these calls are served only on loopback.",
	}
	content := func(mediaType string, v any) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: doc.Components.Schemas.Schema(reflect.TypeOf(v), true, "")}}
	}
	text := &huma.Schema{Type: huma.TypeString}
	headers := func(names ...string) map[string]*huma.Param {
		byName := map[string]*huma.Param{}
		for _, name := range append(names, "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset") {
			byName[name] = &huma.Param{Schema: text}
		}
		return byName
	}
	failure := func(description string) *huma.Response {
		return &huma.Response{Description: description, Content: content(problem.ContentType, huma.ErrorModel{})}
	}
	add := func(op *huma.Operation) {
		op.Tags, op.Security = []string{"enforcer"}, []map[string][]string{{Scheme: {}}}
		op.Responses["default"] = failure("Error")
		doc.AddOperation(op)
	}
	badKey := failure("The client's key is missing, unknown or revoked.")
	refused := &huma.Response{Description: "A limit refused. The body is the policy's refusal.", Headers: headers("Retry-After", "Weir-Request-Id")}

	add(&huma.Operation{
		OperationID: "check", Method: http.MethodPost, Path: "/v1/check", Summary: "Decide and meter one request",
		RequestBody: &huma.RequestBody{Required: true, Content: content("application/json", checkRequest{})},
		Responses: map[string]*huma.Response{
			"200": {Description: "Admitted.", Headers: headers(), Content: content("application/json", checkResponse{})},
			"401": badKey, "429": refused,
		},
	})
	add(&huma.Operation{
		OperationID: "settle", Method: http.MethodPost, Path: "/v1/settle", Summary: "Give a checked request its status and cost",
		RequestBody: &huma.RequestBody{Required: true, Content: content("application/json", settleRequest{})},
		Responses: map[string]*huma.Response{
			"204": {Description: "Settled, now or before."},
			"410": failure("The ticket's time ran out."), "421": failure("The ticket is another enforcer's."),
		},
	})
	for _, f := range forwarders {
		op := &huma.Operation{
			OperationID: strings.ReplaceAll(strings.TrimPrefix(f.path, "/v1/"), "/", "-"), Method: http.MethodGet, Path: f.path,
			Summary: "Decide and meter one request for " + f.summary,
			Parameters: []*huma.Param{
				{Name: "X-Forwarded-Method", In: "header", Required: true, Schema: text},
				{Name: "X-Forwarded-Uri", In: "header", Required: true, Schema: text},
				{Name: "X-Forwarded-Host", In: "header", Schema: text},
				{Name: "X-Forwarded-For", In: "header", Schema: text},
			},
			Responses: map[string]*huma.Response{"200": {Description: "Admitted.", Headers: headers("Weir-Account", "Weir-Key-Id", "Weir-Uri")}},
		}
		if f.path != forwardPath {
			op.Parameters = append(op.Parameters, &huma.Param{Name: "strips", In: "query", Schema: text, Description: "The headers that the gateway keeps from the upstream, with commas."})
		}
		if f.wraps {
			op.Responses["403"] = &huma.Response{Description: "Not admitted.", Headers: map[string]*huma.Param{"Weir-Refusal": {Schema: text}}}
		} else {
			op.Responses["401"], op.Responses["429"] = badKey, refused
			op.Responses["501"] = failure("The route needs something that the gateway cannot supply.")
		}
		add(op)
	}
	add(&huma.Operation{
		OperationID: "forward-auth-nginx-refusal", Method: http.MethodGet, Path: refusalPath, Summary: "Turn a Weir-Refusal into the client's response",
		Parameters: []*huma.Param{{Name: "Weir-Refusal", In: "header", Required: true, Schema: text}},
		Responses:  map[string]*huma.Response{"401": badKey, "429": refused},
	})
}
