package decide

import (
	"net/http"
	"slices"
)

func (c *Check) record() {
	if recorder := c.d.cfg.Recorder; recorder != nil {
		c.event.Method = methodLabel(c.Method)
		recorder.Record(&c.event)
	}
}

var methods = [...]string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead,
	http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY",
}

// methodLabel keeps text of the client's choosing out of the ledger. It never returns method itself, which would keep the
// whole request line in memory.
func methodLabel(method string) string {
	if method == http.MethodGet { // which needs no call to compare
		return http.MethodGet
	}
	return findMethod(method)
}

//go:noinline
func findMethod(method string) string {
	if i := slices.Index(methods[:], method); i >= 0 {
		return methods[i]
	}
	return "OTHER"
}
