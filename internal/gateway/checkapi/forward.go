package checkapi

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/problem"
)

const (
	forwardPath = "/v1/forward-auth"
	refusalPath = forwardPath + "/nginx/refusal"
)

// A forwarder is a gateway that asks before it forwards. What it can do is told by the path that it calls, since a
// client's own headers and query may be passed along.
type forwarder struct {
	path, summary string
	gateway.Asker
	sendsBody bool
	// wraps is for nginx, which takes only 2xx, 401 and 403 for an answer, and discards its body.
	wraps bool
}

// asker completes a for the gateway with that name.
func asker(name string, a gateway.Asker) gateway.Asker {
	a.Lacking = "which Weir cannot get from " + name + " here: serve it through Weir's proxy or middleware"
	a.LackingStatus, a.Forwards = http.StatusNotImplemented, true
	return a
}

var forwarders = []*forwarder{
	{path: forwardPath, summary: "any gateway that relays a refusal", Asker: asker("the gateway", gateway.Asker{})},
	{path: forwardPath + "/nginx", summary: "nginx", Asker: asker("nginx", gateway.Asker{Rewrites: true}), wraps: true},
	{path: forwardPath + "/caddy", summary: "Caddy", Asker: asker("Caddy", gateway.Asker{Rewrites: true, LosesSlashes: true})},
	{path: forwardPath + "/traefik", summary: "Traefik", Asker: asker("Traefik", gateway.Asker{})},
	{path: forwardPath + "/traefik-body", summary: "Traefik with forwardBody", Asker: asker("Traefik", gateway.Asker{}), sendsBody: true},
}

var (
	undescribed = problem.New(http.StatusBadRequest, "The gateway must set X-Forwarded-Method and X-Forwarded-Uri, once each.")
	noRefusal   = problem.New(http.StatusBadRequest, "The Weir-Refusal header is not one that Weir gave.")
)

func (f *forwarder) serve(g *gateway.Gateway, w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	var q gateway.Question
	var a gateway.Answer
	if p := f.ask(&q, w, r); p != nil {
		a = gateway.Answer{Status: p.Status, ContentType: problem.ContentType, Body: p.Body}
	} else {
		a = g.Decide(r.Context(), &q, h)
	}
	switch {
	case a.Status == http.StatusOK:
		for _, header := range [...][2]string{{"Weir-Account", a.Account}, {"Weir-Key-Id", a.KeyID}, {"Weir-Uri", a.URI}} {
			if header[1] != "" {
				h[header[0]] = []string{header[1]}
			}
		}
	case f.wraps:
		wrapped, _ := json.Marshal(refusal{a.Status, h, a.ContentType, string(a.Body)}) // text always encodes
		clear(h)
		h.Set("Weir-Refusal", base64.RawURLEncoding.EncodeToString(wrapped))
		w.WriteHeader(http.StatusForbidden)
	default:
		problem.Send(w, a.Status, a.ContentType, a.Body)
	}
}

func (f *forwarder) ask(q *gateway.Question, w http.ResponseWriter, r *http.Request) (p *problem.Problem) {
	method, target := r.Header["X-Forwarded-Method"], r.Header["X-Forwarded-Uri"]
	if len(method) != 1 || len(target) != 1 {
		return undescribed
	}
	q.Asker, q.Method, q.Host, q.Header, q.Peer = &f.Asker, method[0], r.Header.Get("X-Forwarded-Host"), r.Header, r.RemoteAddr
	// The gateway wrote the last entry, which is its own peer. The rest are believed as the proxy would believe them.
	if lines := r.Header["X-Forwarded-For"]; len(lines) > 0 {
		last := lines[len(lines)-1]
		comma := strings.LastIndexByte(last, ',')
		q.Peer = strings.TrimSpace(last[comma+1:])
		q.Header["X-Forwarded-For"] = append(slices.Clip(lines[:len(lines)-1]), last[:max(comma, 0)])
	}
	if f.path != forwardPath {
		q.Strips = gateway.Listed(r.URL.Query().Get("strips"))
	}
	if f.sendsBody {
		q.Body = func() ([]byte, *problem.Problem) { return inbound.ReadBody(w, r) }
	}
	q.URL, p = gateway.ParseTarget(target[0])
	return p
}

// A refusal is a whole response in a header. nginx hands it back to be unwrapped, which decides and charges nothing.
type refusal struct {
	Status      int
	Header      http.Header
	ContentType string
	Body        string
}

func unwrapRefusal(_ *gateway.Gateway, w http.ResponseWriter, r *http.Request) {
	var ref refusal
	wrapped, err := base64.RawURLEncoding.DecodeString(r.Header.Get("Weir-Refusal"))
	if err != nil || json.Unmarshal(wrapped, &ref) != nil || ref.Status < http.StatusBadRequest || ref.Status > 599 {
		noRefusal.Write(w)
		return
	}
	maps.Copy(w.Header(), ref.Header)
	problem.Send(w, ref.Status, ref.ContentType, []byte(ref.Body))
}
