// Package demo is what `weir up` runs when it is given nothing: a policy, an upstream and a few lines to try.
package demo

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/weirmeter/weir/pkg/policy"
)

//go:embed policy.yaml
var source []byte

// Policy returns the demo's policy.
func Policy() (*policy.Policy, error) { return policy.Parse("the demo's policy", source) }

// Upstream answers any request with what the proxy said of its caller. It echoes nothing that could hold a key.
func Upstream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{ // a client that has gone needs no answer
		"message": "Hello from the demo upstream",
		"account": r.Header.Get("Weir-Account"),
		"key":     r.Header.Get("Weir-Key-Id"),
	})
}

// Welcome tells the user how to try the proxy at url, and the client on the data folder.
func Welcome(w io.Writer, url, secret, folder string) {
	fmt.Fprintf(w, `
Weir is running a demo. Its key allows 5 requests in 10 seconds, until Weir stops or gets another policy:

  %[2]s

The sixth request gets a 429:

  curl -s -w '%%{http_code}\n' -H 'Authorization: Bearer %[2]s' '%[1]s/hello?n=[1-6]'

Then see what was metered:

  %[3]s

For your own API: %[4]s

`, url, secret, Command("usage", "--group-by", "account,status", "--data", folder), Command("up", "--policy", "FILE", "--upstream", "URL"))
}
