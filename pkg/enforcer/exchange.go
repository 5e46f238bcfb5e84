package enforcer

import (
	"context"
	"net/http"
	"strings"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/weircost"
)

// An exchange follows one response: it adds the rate limit headers, takes out Weir-Cost, and notes the status. It is
// pooled, unless it has a socket or the enforcer's Close finished it.
type exchange struct {
	enforcer *Enforcer
	ownCheck *decide.Check
	// block holds the values of this request and the next ones, of which used are taken.
	block *[valuesPerBlock]values
	used  int
	progress
}

// values back the rate limit headers, and Weir-Account and Weir-Key-Id. They are never used twice, since a logger may keep
// the headers or edit them in place.
type values struct {
	limit  [3]string
	caller [2]string
}

// valuesPerBlock makes one allocation of 1,792 bytes, which a lasting request keeps alive.
const valuesPerBlock = 22

// progress is the part of an exchange that starts from zero.
type progress struct {
	request  *http.Request
	check    *decide.Check // ownCheck, while it is open
	socket   *socket       // nil unless the request asks for an upgrade or is hijacked
	response decide.Response
	values   *values
	// fields is the size of the header as it was sent.
	fields      int32
	limits      decide.Described
	trustStatus bool
}

// over is the exchange of every writer that has given its own back. It lets everything pass, and never changes.
var over = func() *exchange {
	x := &exchange{progress: progress{request: new(http.Request)}}
	x.response.SetStatus(http.StatusOK)
	return x
}()

func (e *Enforcer) newExchange(r *http.Request) *exchange {
	x, pooled := e.exchanges.Get().(*exchange)
	if !pooled {
		x = &exchange{enforcer: e, ownCheck: e.decider.NewCheck(), used: valuesPerBlock}
	}
	if x.used == valuesPerBlock {
		x.block, x.used = new([valuesPerBlock]values), 0
	}
	x.request, x.values = r, &x.block[x.used]
	x.used++
	return x
}

//go:noinline
func (x *exchange) recycle() {
	x.progress = progress{}
	x.enforcer.exchanges.Put(x)
}

// commit makes h the final header.
func (x *exchange) commit(h http.Header, status int) {
	if len(h) > 0 {
		x.scrub(h)
	}
	if x.check != nil {
		x.check.Describe(h, &x.values.limit)
	}
	x.fields = int32(len(h))
	// A handler whose context was cancelled usually fails, and hanging up must not make a request free.
	if status >= http.StatusInternalServerError && !x.trustStatus && x.request.Context().Err() == context.Canceled {
		status = decide.StatusAbandoned
	}
	x.response.SetStatus(status)
}

// scrub takes the cost out of h, with any trace of it and any other copy of the rate limit headers.
func (x *exchange) scrub(h http.Header) {
	var header, trailer []string
	for key, values := range h {
		if key == "" || !strings.ContainsRune("WwXxRrTt", rune(key[0])) {
			continue
		}
		name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix)
		switch name = http.CanonicalHeaderKey(name); {
		case name == "Trailer":
			inbound.RemoveTokens(h, key, values, func(token string) bool {
				token = http.CanonicalHeaderKey(token)
				return token == weircost.Header || x.limits.Has(token)
			})
		case name == weircost.Header && isTrailer:
			trailer = values
			delete(h, key)
		case name == weircost.Header:
			header = values
			delete(h, key)
		case x.limits.Has(name) && (isTrailer || key != name || x.response.Status() == 0):
			delete(h, key)
		}
	}
	for _, lines := range [...][]string{header, trailer} {
		if len(lines) > 0 {
			x.response.AddCost(lines)
		}
	}
}

// settle finishes the check. It returns false if the enforcer's Close came first, which may still be reading the response.
func (x *exchange) settle() bool {
	c := x.check
	x.check = nil
	return c == nil || c.Finish()
}
