package policy_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/weirmeter/weir/pkg/policy"
)

func TestConflictsAreThoseOfServeMux(t *testing.T) {
	r, conflicts := rand.New(rand.NewPCG(4, 5)), 0
	for range 3000 {
		mux, src, refused := http.NewServeMux(), "routes:\n", false
		for range 3 {
			pattern := pick(r, "", "GET ", "HEAD ", "POST ") + pick(r, "", "", "", "h.test")
			for i := range r.IntN(3) {
				pattern += pick(r, "/a", "/b", fmt.Sprintf("/{w%d}", i))
			}
			pattern += pick(r, "/", "/{$}", "/{rest...}", "/a", "/{last}")
			src += fmt.Sprintf("- match: %q\n", pattern)
			func() {
				defer func() { refused = recover() != nil || refused }()
				mux.Handle(pattern, http.NotFoundHandler())
			}()
		}
		_, err := policy.Parse("p", []byte(src))
		if refused {
			conflicts++
		}
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "conflicts with the route on line") {
			t.Fatalf("ServeMux refuses: %t, but Parse says %v of\n%s", refused, err, src)
		}
	}
	if conflicts < 300 {
		t.Fatalf("only %d policies had a conflict", conflicts)
	}
}

func TestAPathWithoutItsSlashIsNoHost(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"v1/a": false, "GET api/v1/": false, "v1.2/a": false, "v1.x/a": false,
		"api.example.com/a": true, "GET localhost/": true, "10.0.0.1/a": true, "gateway./a": true,
	} {
		_, err := policy.Parse("p", fmt.Appendf(nil, "routes: [{match: %q}]", pattern))
		if (err == nil) != valid || !valid && !strings.Contains(err.Error(), "must start with /") {
			t.Errorf("%s: %v", pattern, err)
		}
	}
	equal(t, "the route of a host written with its dot", match(t, parse(t, "routes: [{match: gateway./a}]"), "GET gateway/a").Route.Pattern, "gateway./a")
}
