package enforcer

import (
	"net/http"

	"github.com/weirmeter/weir/internal/decide"
)

func dropBody(r *http.Request) {
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, 0, nil
	delete(r.Header, "Content-Length")
	delete(r.Header, "Expect")
}

var callerHeaders = [...]string{"Weir-Account", "Weir-Key-Id"}

// prepare turns the client's request into the upstream's.
func (x *exchange) prepare(c *decide.Check, r *http.Request) {
	values := &x.values.caller
	values[0], values[1] = c.Caller()
	for i := range values {
		if values[i] != "" {
			r.Header[callerHeaders[i]] = values[i : i+1 : i+1]
		}
	}
	queryChanged := x.enforcer.identify == nil && c.StripKey()
	if (c.Match.Rewrite(r.URL) || queryChanged) && r.RequestURI != "" {
		r.RequestURI = r.URL.RequestURI()
	}
}
