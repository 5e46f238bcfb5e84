// Package demotest is the test that every example passes.
package demotest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weirmeter/weir/examples/frameworks/demo"
	"github.com/weirmeter/weir/pkg/enforcer"
)

// ReachesItsLimit expects three greetings at 2 CU each, and then a 429.
func ReachesItsLimit(t *testing.T, routes func(*enforcer.Enforcer) http.Handler) {
	e, err := demo.Enforcer(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	handler := routes(e)
	for i, want := range []int{http.StatusOK, http.StatusOK, http.StatusOK, http.StatusTooManyRequests} {
		r, w := httptest.NewRequest(http.MethodGet, "/hello", nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer demo-key")
		handler.ServeHTTP(w, r)
		if w.Code != want || want == http.StatusOK && w.Body.String() != "hello, acme\n" {
			t.Errorf("request %d: got %d %q, want %d", i+1, w.Code, w.Body, want)
		}
	}
}
