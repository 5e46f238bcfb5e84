// Command chi puts Weir's middleware in front of a chi router.
package main

import (
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/weirmeter/weir/examples/frameworks/demo"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func main() { demo.Serve(routes) }

func routes(e *enforcer.Enforcer) http.Handler {
	router := chi.NewRouter()
	router.Use(e.Middleware)
	router.Get("/hello", func(w http.ResponseWriter, r *http.Request) {
		enforcer.SetCost(w, 2)
		fmt.Fprintln(w, "hello,", r.Header.Get("Weir-Account"))
	})
	return router
}
