package policy

import (
	"strings"
	"unicode"

	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/pkg/meter"
)

// A Cost is what a call counts against quotas and the bill (CU), and against rate limits (Throughput).
type Cost struct{ CU, Throughput int64 }

func (c Cost) dearer(d Cost) Cost { return Cost{max(c.CU, d.CU), max(c.Throughput, d.Throughput)} }

func (c Cost) plus(d Cost) Cost {
	return Cost{min(c.CU+d.CU, meter.MaxAmount), min(c.Throughput+d.Throughput, meter.MaxAmount)}
}

// Settled returns the cost of a call that turned out to cost cu. A throughput that the policy gives apart is not an
// estimate, so it stays.
func (c Cost) Settled(cu int64) Cost {
	if c.Throughput == c.CU {
		return Cost{cu, cu}
	}
	return Cost{cu, c.Throughput}
}

// A Quote is the cost of a whole request, or of one message on a socket.
type Quote struct {
	Cost
	// Calls is the number of JSON-RPC calls, or 1.
	Calls int
	Batch bool
	// Call is the JSON-RPC method if the policy lists it, "batch", "other", or empty for a request with no calls.
	Call string
}

// A method is a listed JSON-RPC method.
type method struct {
	name string
	cost Cost
}

// Flat returns the cost of a request that reaches one route, which does not price calls. Quote gives the same, more slowly.
func (m *Match) Flat() (cost Cost, ok bool) {
	return m.Route.cost(), !m.JSONRPC && m.hits == nil
}

// Quote prices the request. It reads body only if m.JSONRPC, where an empty body costs the route's own cu. An error
// names what is wrong with the body, and never quotes it.
func (m *Match) Quote(body []byte) (Quote, error) {
	q, err := m.Route.quote(body)
	if err != nil {
		return Quote{}, err
	}
	var quoted map[*Route]bool // so that many readings do not mean many passes over the body
	for _, h := range m.hits {
		if h.route == m.Route || quoted[h.route] {
			continue
		}
		if quoted == nil {
			quoted = map[*Route]bool{}
		}
		quoted[h.route] = true
		other, err := h.route.quote(body)
		if err != nil {
			return Quote{}, err
		}
		cost := q.dearer(other.Cost)
		if q.Call == "" {
			q = other
		}
		q.Cost = cost
	}
	return q, nil
}

// cost is that of a request with no calls, or of a call that is not listed.
func (r *Route) cost() Cost { return Cost{r.CU, r.CU} }

func (r *Route) quote(body []byte) (Quote, error) {
	unlisted := r.cost()
	if r.JSONRPC == nil || len(body) == 0 {
		return Quote{Cost: unlisted, Calls: 1}, nil
	}
	q := Quote{Call: "other"}
	batch, err := payload.Calls(body, func(name []byte) {
		cost := unlisted
		if listed, ok := r.methods[string(name)]; ok {
			cost, q.Call = listed.cost, listed.name
		} else {
			var buf [64]byte
			cost = cost.dearer(r.folded[string(appendFoldedMethod(buf[:0], string(name)))])
		}
		q.Cost = q.plus(cost)
		q.Calls++
	})
	if err != nil {
		return Quote{}, err
	}
	if batch {
		q.Batch, q.Call = true, "batch"
	}
	return q, nil
}

// appendFoldedMethod drops what an upstream might overlook: letter case, surrounding space and all after a NUL.
func appendFoldedMethod(dst []byte, name string) []byte {
	name, _, _ = strings.Cut(name, "\x00")
	return appendFolded(dst, strings.TrimFunc(name, func(r rune) bool {
		return r < ' ' || r == '\uFEFF' || unicode.IsSpace(r)
	}))
}

// price lists a JSON-RPC method.
func (r *Route) price(name string, cost Cost) {
	key := string(appendFoldedMethod(nil, name))
	r.JSONRPC[name], r.methods[name], r.folded[key] = cost, method{name, cost}, cost.dearer(r.folded[key])
}

// dearest returns the most that one call can cost.
func (r *Route) dearest() Cost {
	most := r.cost()
	for _, cost := range r.JSONRPC {
		most = most.dearer(cost)
	}
	return most
}
