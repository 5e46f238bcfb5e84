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

// prepare turns the client's request into the upstream's.
func prepare(c *decide.Check, w *writer, r *http.Request) {
	values := &w.values.caller
	if values[0], values[1] = c.Caller(); values[0] != "" {
		r.Header["Weir-Account"] = values[0:1:1]
	}
	if values[1] != "" {
		r.Header["Weir-Key-Id"] = values[1:2:2]
	}
	queryChanged := w.enforcer.identify == nil && c.StripKey()
	if (c.Match.Rewrite(r.URL) || queryChanged) && r.RequestURI != "" {
		r.RequestURI = r.URL.RequestURI()
	}
}
