package api_test

import (
	"bytes"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/gateway/checkapi"
)

var update = flag.Bool("update", false, "rewrite schemas/openapi.yaml")

// everyPart has nothing behind its operations, so a request that reaches one panics.
func everyPart(adminToken string) *api.Server {
	s := api.New(adminToken, zerolog.Nop())
	ingestapi.Part{}.Mount(s)
	queryapi.Part{}.Mount(s)
	billingapi.Ingest{}.Mount(s)
	billingapi.Query{}.Mount(s)
	s.Started()
	return s
}

func TestOpenAPIDocumentIsCurrent(t *testing.T) {
	const path = "../../schemas/openapi.yaml"
	doc := everyPart("").Admin.OpenAPI()
	checkapi.Describe(doc)
	want, err := doc.YAML()
	if err == nil && *update {
		err = os.WriteFile(path, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is out of date (%v): run go test ./internal/api -run OpenAPI -update", path, err)
	}
}

func TestEveryOperationNeedsTheAdminToken(t *testing.T) {
	for token, headers := range map[string][]string{
		"right": {"", "Bearer", "Bearer righ", "Bearer rightt", "Basic right", "right"},
		"":      {"", "Bearer", "Bearer "},
	} {
		s, tried := everyPart(token), 0
		for path, item := range s.Admin.OpenAPI().Paths {
			for method, served := range map[string]bool{
				http.MethodGet: item.Get != nil, http.MethodPut: item.Put != nil, http.MethodPost: item.Post != nil,
				http.MethodDelete: item.Delete != nil, http.MethodPatch: item.Patch != nil,
			} {
				for _, header := range headers {
					if !served {
						continue
					}
					r, w := httptest.NewRequest(method, strings.ReplaceAll(path, "{id}", "x"), nil), httptest.NewRecorder()
					r.Header.Set("Authorization", header)
					if s.ServeHTTP(w, r); w.Code != http.StatusUnauthorized {
						t.Errorf("%s %s with %q: %d", method, path, header, w.Code)
					}
					tried++
				}
			}
		}
		if tried == 0 {
			t.Fatal("there are no operations")
		}
	}
}
