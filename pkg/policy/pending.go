package policy

// Signatures whose bodies land in the next commit.

import (
	"errors"
	"net/http"
	"net/url"
	"time"
)

type (
	router  struct{}
	pattern struct{}
	segment struct{}
)

// Parse checks and compiles a policy. The filename is only for errors, which are of type [*Error].
func Parse(filename string, src []byte) (*Policy, error) { return nil, errors.ErrUnsupported }

// Load reads and parses the policy file at path.
func Load(path string) (*Policy, error) { return nil, errors.ErrUnsupported }

// A Match is what the policy asks of one request. Keep it on the stack. Use its fields, not those of Route: an oddly
// spelt path takes the dearest cost and all the limits of the routes that it could reach.
type Match struct {
	// Route labels the request. It is never nil: its Pattern is empty when no route matches.
	Route *Route
	// Limits apply on top of the plan's.
	Limits         []*Limit
	Public, Exempt bool
	// JSONRPC says that Cost needs the body. ReadsBody says that Cost or one of Limits does.
	JSONRPC, ReadsBody bool
}

// Match finds the request's route. An error means that the path is unsafe to forward: answer 400 with its text.
func (p *Policy) Match(method, host string, u *url.URL) (Match, error) {
	return Match{}, errors.ErrUnsupported
}

// PathValue returns the decoded value of a wildcard, or "".
func (m *Match) PathValue(name string) string { return "" }

// Rewrite sets the path of u to the one that the upstream is to see, and reports whether the route has a rewrite.
// It also takes a path:NAME key out of the path, unless identify.forward is set.
func (m *Match) Rewrite(u *url.URL) bool { return false }

// Rewrites reports whether Rewrite would set a path.
func (m *Match) Rewrites() bool { return false }

// A Cost is what a call counts against quotas and the bill (CU), and against rate limits (Throughput).
type Cost struct{ CU, Throughput int64 }

// A Quote is the cost of a whole request, or of one message on a socket.
type Quote struct {
	Cost
	// Calls is the number of JSON-RPC calls, or 1.
	Calls int
	Batch bool
	// Call is the label for events.Event.Call.
	Call string
}

// Quote prices the request. It reads body only if m.JSONRPC. An error means 400, with its text.
func (m *Match) Quote(body []byte) (Quote, error) { return Quote{}, errors.ErrUnsupported }

// A Refusal is the form of a 429.
type Refusal struct {
	ContentType string
	// Header holds the extra headers, under canonical names.
	Header http.Header
}

// RefusalValues fill a refusal's placeholders.
type RefusalValues struct {
	Name             string
	Limit, Remaining int64
	// Window and RetryAfter are whole seconds, and Reset a Unix second.
	Window, RetryAfter, Reset int64
	Time                      time.Time
	RequestID                 string
}

// AppendBody appends the JSON body to dst.
func (r *Refusal) AppendBody(dst []byte, v *RefusalValues) []byte { return dst }
