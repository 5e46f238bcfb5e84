package rls

import (
	"fmt"
	"net/http"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/problem"
)

var envoy = gateway.Asker{
	Lacking:       "which Weir cannot get from Envoy here: add it to the descriptor, or serve the route through Weir's proxy",
	LackingStatus: http.StatusNotImplemented, Forwards: true, WantsStanding: true,
}

func misconfigured(format string, args ...any) *problem.Problem {
	return problem.New(http.StatusNotImplemented, fmt.Sprintf(format, args...))
}

// entries are those of all a call's descriptors, which together describe one request.
type entries struct {
	method, path, host, address, key, person, told, strips string
	header                                                 http.Header
}

func (e *entries) add(entry *commonv3.RateLimitDescriptor_Entry) *problem.Problem {
	var field *string
	switch entry.GetKey() {
	case "method":
		field = &e.method
	case "path":
		field = &e.path
	case "host":
		field = &e.host
	case "remote_address", "ip":
		field = &e.address
	case "key":
		field = &e.key
	case "person":
		field = &e.person
	case "headers":
		field = &e.told
	case "strips":
		field = &e.strips
	default:
		name, isHeader := strings.CutPrefix(entry.GetKey(), "header:")
		if !isHeader {
			return misconfigured("Weir does not know the descriptor key %.40q.", entry.GetKey())
		}
		if e.header == nil {
			e.header = http.Header{}
		}
		e.header.Add(name, entry.GetValue())
		return nil
	}
	if *field != "" && *field != entry.GetValue() {
		return misconfigured("The descriptors have different values for %s, but must describe one request.", entry.GetKey())
	}
	*field = entry.GetValue()
	return nil
}

func ask(q *gateway.Question, in *rlsv3.RateLimitRequest) (p *problem.Problem) {
	if len(in.GetDescriptors()) == 0 {
		return misconfigured("The call has no descriptor.")
	}
	var e entries
	var most uint64 // the request is charged once, at its dearest descriptor
	for _, d := range in.GetDescriptors() {
		if d.GetIsNegativeHits() || d.GetLimit() != nil {
			return misconfigured("A descriptor cannot set a limit or take hits back: the policy sets the limits.")
		}
		hits := uint64(max(in.GetHitsAddend(), 1))
		if own := d.GetHitsAddend(); own != nil {
			hits = own.GetValue()
		}
		most = max(most, hits)
		for _, entry := range d.GetEntries() {
			if p := e.add(entry); p != nil {
				return p
			}
		}
	}
	q.Asker, q.Key, q.Person, q.Pricing.Times, q.Probe = &envoy, e.key, e.person, most, most == 0
	q.Method, q.Host, q.Header, q.Peer = e.method, e.host, e.header, e.address
	// Envoy leaves out a header that is absent, so only the list tells that from one that it was never told to send.
	header, told := e.header, e.told
	q.Told = func(name string) bool { return header[name] != nil || gateway.Listed(told)(name) }
	if e.strips != "" {
		q.Strips = gateway.Listed(e.strips)
	}
	q.URL, p = gateway.ParseTarget(e.path)
	return p
}
