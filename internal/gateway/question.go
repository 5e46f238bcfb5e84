package gateway

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// An Asker is a kind of program that puts questions.
type Asker struct {
	// Lacking ends the sentence "The route needs X, ...", and LackingStatus is that problem's status.
	Lacking       string
	LackingStatus int
	// Forwards says that it sends the request on to an upstream, and Rewrites that it can apply [Answer.URI] first.
	Forwards, Rewrites bool
	// LosesSlashes says that its rewrite decodes %2F, which could lead the upstream to another route.
	LosesSlashes bool
	// WantsStanding asks for [Answer.Standing].
	WantsStanding bool
}

// A Question describes a client's request. Fields that the asker does not know are empty.
type Question struct {
	decide.Request
	Asker *Asker
	// Key and Person, if set, take the place of what the policy would find in the request.
	Key, Person string
	Pricing     decide.Pricing
	// Body reads the request's body. It is nil if the asker has none to give.
	Body func() ([]byte, *problem.Problem)
	// Told reports whether the asker would have passed on the header with this canonical name. Nil says all.
	Told func(name string) bool
	// Strips reports whether the asker keeps that header from the upstream. Nil says that this is not Weir's concern.
	Strips func(name string) bool
	// SettleWithin, if set, leaves an admitted request open for [Gateway.Settle]. Otherwise it is metered at once.
	SettleWithin time.Duration
	// Probe asks only whether there is room.
	Probe bool
}

// An Answer is a decision. Its Status is 200, or else that of the response for the client.
type Answer struct {
	Status      int
	ContentType string
	Body        []byte
	Standing    decide.Standing

	Account, KeyID string
	// Ticket is set if the request awaits settling.
	Ticket string
	// URI is set if the upstream must get another path or query than the client sent.
	URI string
}

var badTarget = problem.New(http.StatusBadRequest, "The path must start with / and have valid escapes.")

// ParseTarget reads a path and query as a client sent them. It returns nil for an empty one.
func ParseTarget(target string) (*url.URL, *problem.Problem) {
	if target == "" {
		return nil, nil
	}
	u, err := url.ParseRequestURI(target)
	if err != nil || target[0] != '/' {
		return nil, badTarget // the error would quote the path, which may hold a key
	}
	return u, nil
}

// Listed returns a test for the header names in a comma-separated list.
func Listed(list string) func(name string) bool {
	return func(name string) bool {
		for item := range strings.SplitSeq(list, ",") {
			if strings.EqualFold(strings.TrimSpace(item), name) {
				return true
			}
		}
		return false
	}
}
