package api_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/api/customerapi"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/api/upkeepapi"
	"github.com/weirmeter/weir/internal/dashboard"
	"github.com/weirmeter/weir/internal/gateway/checkapi"
)

var update = flag.Bool("update", false, "rewrite schemas/openapi.yaml")

// everyPart has nothing behind its operations, so a request that reaches one panics.
func everyPart() *api.Server {
	s := api.New(access.Tokens{}, zerolog.Nop())
	ingestapi.Part{}.Mount(s)
	queryapi.Part{}.Mount(s)
	billingapi.Ingest{}.Mount(s)
	billingapi.Query{}.Mount(s)
	upkeepapi.Part{}.Mount(s)
	customerapi.Part{}.Mount(s)
	dashboard.Part{}.Mount(s)
	return s
}

func TestOpenAPIDocumentIsCurrent(t *testing.T) {
	const path = "../../schemas/openapi.yaml"
	doc := everyPart().Admin.OpenAPI()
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
