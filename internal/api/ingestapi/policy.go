package ingestapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/pkg/policy"
)

const yamlType = "application/yaml"

// AppliedPolicy names the version in force.
type AppliedPolicy struct {
	Version int       `json:"version"`
	Since   time.Time `json:"since"`
	Changed bool      `json:"changed" doc:"False when the same text was already in force."`
}

type policyUpload struct {
	RawBody []byte `contentType:"application/yaml"`
}

type policyChoice struct {
	Version int `query:"version" minimum:"1" doc:"Default: the one in force."`
}

type policyText struct {
	ContentType string `header:"Content-Type"`
	Version     int    `header:"Weir-Policy-Version"`
	Body        []byte
}

func (p Part) mountPolicy(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "put-policy", Method: http.MethodPut, Path: "/v1/policy", Tags: []string{"policy"},
		Summary: "Put a policy in force", Description: "A bad one, or one that drops a plan in use, is refused and the old one stays.",
		MaxBodyBytes: policy.MaxSize, BodyReadTimeout: 30 * time.Second,
	}, p.putPolicy)
	huma.Register(a, huma.Operation{
		OperationID: "get-policy", Method: http.MethodGet, Path: "/v1/policy", Tags: []string{"policy"},
		Summary:   "Get the policy as it was given",
		Responses: map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{yamlType: {Schema: &huma.Schema{Type: huma.TypeString}}}}},
	}, p.getPolicy)
}

func (p Part) putPolicy(ctx context.Context, in *policyUpload) (*api.Reply[AppliedPolicy], error) {
	rules, err := policy.Parse("policy", in.RawBody)
	if err != nil {
		var faults []error
		if bad, ok := errors.AsType[*policy.Error](err); ok {
			for _, f := range bad.Faults {
				faults = append(faults, &huma.ErrorDetail{Location: fmt.Sprint("line ", f.Line), Message: f.Cause})
			}
		}
		return nil, huma.Error422UnprocessableEntity(err.Error(), faults...)
	}
	v, changed, err := p.Registry.SetPolicy(ctx, rules)
	return api.ReplyWith(AppliedPolicy{v.Version, v.Since, changed}), api.RegistryError(err)
}

func (p Part) getPolicy(ctx context.Context, in *policyChoice) (*policyText, error) {
	versions, err := p.Registry.GetPolicies(ctx)
	switch {
	case err != nil:
		return nil, api.RegistryError(err)
	case len(versions) == 0:
		return nil, huma.Error404NotFound("there is no policy yet")
	case in.Version > len(versions):
		return nil, huma.Error404NotFound(fmt.Sprint("the latest version of the policy is ", len(versions)))
	case in.Version > 0:
		versions = versions[:in.Version]
	}
	v := versions[len(versions)-1]
	return &policyText{yamlType, v.Version, v.Source}, nil
}
