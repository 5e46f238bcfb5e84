package events

import (
	"time"

	"github.com/weirmeter/weir/internal/keyid"
)

// Outcome is what the edge did with a request.
type Outcome uint8

const (
	// Admitted requests reached the handler or upstream.
	Admitted Outcome = iota
	// Refused requests were over a limit.
	Refused
	// Rejected requests were turned away for another cause: no valid key, a bad body, or an outage.
	Rejected
	// Continued is no request of its own: it is the further cost of an upgraded connection that was already recorded.
	Continued
)

// An Event is one request, or one message on a metered socket. It never holds a key's secret or a personal value.
type Event struct {
	// Time is the instant of the decision, in Unix nanoseconds.
	Time int64
	// Duration runs from the decision to the end of the response. It is kept to the microsecond.
	Duration time.Duration
	// RequestID is the id that the client was shown. It is 0 for an admitted request.
	RequestID uint64

	// Account, KeyID and Plan are empty when the caller is not known.
	Account, KeyID, Plan string
	// ParsedKeyID lets Weir's own edges parse a KeyID once for many events. Leave it nil, as it is in a decoded event.
	ParsedKeyID *keyid.ID
	// Route is the pattern that matched, or empty.
	Route string
	// Method is the HTTP method.
	Method string
	// Call is the JSON-RPC method if the policy lists it, "batch" for a batch, "other" for the rest, or empty.
	Call string

	Status  uint16
	Outcome Outcome
	// Billed says that the request was admitted and its status is not among the unbilled ones.
	Billed bool
	// CU is the settled cost. It is 0 unless Billed.
	CU int64
	// Reserved and Throughput are what the request asked of CU quotas and of CU rate limits at admission.
	Reserved, Throughput int64

	// Limit names the limit that refused the request.
	Limit string
	// Shadow names the shadow limits that would have refused it.
	Shadow []string

	// IP and Person are keyed hashes, or 0 when there is none.
	IP, Person uint64
	// Subjects holds a keyed hash for each header, query, path or body value that a limit counted by.
	Subjects []Subject
	// Fields are those of Weir-Cost, other than cu.
	Fields []Field
}

// A Subject is the keyed hash of one value that a limit counts by. By is as in the policy: "json:order_number".
type Subject struct {
	By   string
	Hash uint64
}

// A Field is a name and its value: text, or a decimal number in plain notation.
type Field struct {
	Name, Value string
}
