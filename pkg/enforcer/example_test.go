package enforcer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

// An application with its own login, limited in one process. The handler knows the cost only at the end.
func Example() {
	rules, err := policy.Parse("weir.yaml", []byte(`
plans:
  free:
    limits:
      - {name: tokens, cu: 100, per: 1h}
`))
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	e, err := enforcer.New(context.Background(), enforcer.Config{
		DataDir: dir,
		Policy:  rules,
		Identify: func(r *http.Request) (enforcer.Identity, error) {
			user, _, ok := r.BasicAuth() // a real application checks the password
			if !ok {
				return enforcer.Identity{}, errors.New("not logged in")
			}
			return enforcer.Identity{Account: user, Plan: "free"}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	handler := e.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "hello,", r.Header.Get("Weir-Account"))
		enforcer.SetCost(w, 60, enforcer.Field{Name: "model", Value: "small"})
	}))
	for range 3 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.SetBasicAuth("ann", "")
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 99
	// 200 39
	// 429 0
}

// One edge of a fleet, which holds the policy and the keys.
func ExampleNew() {
	e, err := enforcer.New(context.Background(), enforcer.Config{
		NATS:      "nats://127.0.0.1:4222",
		NATSToken: os.Getenv("WEIR_NATS_TOKEN"),
		DataDir:   "weir-data",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	log.Print(http.ListenAndServe("127.0.0.1:8080", e.Middleware(http.DefaultServeMux)))
}
