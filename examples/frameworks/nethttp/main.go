// Command nethttp puts Weir's middleware in front of net/http's ServeMux.
package main

import (
	"fmt"
	"net/http"

	"github.com/weirmeter/weir/examples/frameworks/demo"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func main() { demo.Serve(routes) }

func routes(e *enforcer.Enforcer) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, r *http.Request) {
		enforcer.SetCost(w, 2)
		fmt.Fprintln(w, "hello,", r.Header.Get("Weir-Account"))
	})
	return e.Middleware(mux)
}
