package checkapi_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/gateway/checkapi"
	"github.com/weirmeter/weir/internal/gateway/gatewaytest"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

// Any body gets an answer in JSON, and is never the cause of a 5xx.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(`{"key":"s3cret","method":"POST","path":"/rpc","body":"[{\"method\":\"dear\"}]","cu":3}`))
	f.Add([]byte(`{"ip":"::1","method":"GET","host":"a","path":"/tenant?key=s3cret","headers":{"X-Tenant":"t"},"settle_within":1}`))
	f.Add([]byte(`{"ticket":"a.1","status":200,"cu":9,"cost":"input=812"}`))
	p, err := policy.Parse("test.yaml", []byte(rules))
	expect.NoError(f, err)
	e, err := enforcer.New(f.Context(), enforcer.Config{
		DataDir: f.TempDir(), Policy: p, Keys: map[string]enforcer.Identity{gatewaytest.Secret: {Account: "acme", Plan: "p"}},
	})
	expect.NoError(f, err)
	g, api := gateway.New(decide.Behind(e.Middleware(nil)), zerolog.Nop()), checkapi.New("", "127.0.0.1:0")
	f.Cleanup(func() {
		g.Close()
		expect.NoError(f, e.Close())
	})
	api.Serve(g)
	calls := api.Handlers()
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, path := range []string{"/v1/check", "/v1/settle"} {
			w := httptest.NewRecorder()
			calls[path].ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost"+path, bytes.NewReader(body)))
			if w.Code >= http.StatusInternalServerError || !json.Valid(w.Body.Bytes()) {
				t.Errorf("%s: got %d %s", path, w.Code, w.Body)
			}
		}
	})
}
