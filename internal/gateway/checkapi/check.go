package checkapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmeter/weir/internal/clientip"
	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/gateway/inbound"
	"github.com/weirmeter/weir/internal/problem"
	"github.com/weirmeter/weir/internal/weircost"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	defaultSettleWithin = 60
	maxSettleWithin     = 3600
	// maxText bounds the path, as the listeners' limit on headers does for the proxy.
	maxText = 64 << 10
)

type checkRequest struct {
	Key          string            `json:"key,omitempty" doc:"The key's secret. Without it, the policy looks in headers and path."`
	IP           string            `json:"ip,omitempty" doc:"The client's address."`
	Person       string            `json:"person,omitempty" doc:"The end user's id."`
	Method       string            `json:"method,omitempty" doc:"Needed if a route names a method."`
	Path         string            `json:"path,omitempty" doc:"The path and query as the client sent them. Needed if the policy has routes."`
	Host         string            `json:"host,omitempty" doc:"Needed if a route names a host."`
	Headers      map[string]string `json:"headers,omitempty" doc:"The request's headers. Needed for a limit by header."`
	Body         *string           `json:"body,omitempty" doc:"The request's body, as text. Needed for a limit by JSON field and, without cu, for a JSON-RPC route."`
	CU           *int64            `json:"cu,omitempty" minimum:"0" doc:"The cost, in place of the route's."`
	Settle       bool              `json:"settle,omitempty" doc:"Leave the request open until /v1/settle. Otherwise it is metered at once."`
	SettleWithin int               `json:"settle_within,omitempty" minimum:"1" maximum:"3600" doc:"Seconds until an unsettled request is recorded as it stands. It implies settle. Default: 60."`
}

type checkResponse struct {
	Account string `json:"account,omitempty"`
	KeyID   string `json:"key_id,omitempty"`
	Ticket  string `json:"ticket,omitempty" doc:"For /v1/settle on this enforcer. An exempt route gives none."`
}

type settleRequest struct {
	Ticket string `json:"ticket"`
	Status int    `json:"status,omitempty" minimum:"100" maximum:"599" doc:"The response's status. Default: 200."`
	CU     *int64 `json:"cu,omitempty" minimum:"0" doc:"The true cost. Default: what the check reserved."`
	Cost   string `json:"cost,omitempty" doc:"A Weir-Cost value, whose fields meters can read."`
}

var (
	application = gateway.Asker{
		Lacking:       "which the check did not supply: see its fields ip, method, path, host, headers, body and settle",
		LackingStatus: http.StatusBadRequest,
	}
	strictly = json.RejectUnknownMembers(true)
	jsonType = []string{"application/json"}
)

func badRequest(format string, args ...any) *problem.Problem {
	return problem.New(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

// decode reads a call's JSON. The decoder's own errors can quote a key.
func decode(w http.ResponseWriter, r *http.Request, into any) *problem.Problem {
	body, p := inbound.ReadBody(w, r)
	if p != nil {
		return p
	}
	err := json.Unmarshal(body, into, strictly)
	if err == nil {
		return nil
	}
	field, isField := errors.AsType[*json.SemanticError](err)
	switch {
	case !isField || field.JSONPointer == "":
		return badRequest("The body must be one JSON object, in UTF-8, with no field given twice.")
	case errors.Is(err, json.ErrUnknownName):
		return badRequest("There is no field %.16s.", field.JSONPointer[1:])
	}
	return badRequest("The field %.40s has the wrong type, or is out of range.", field.JSONPointer[1:])
}

func check(g *gateway.Gateway, w http.ResponseWriter, r *http.Request) {
	var in checkRequest
	var q gateway.Question
	p := decode(w, r, &in)
	if p == nil {
		p = in.ask(&q)
	}
	if p != nil {
		p.Write(w)
		return
	}
	h := w.Header()
	a := g.Decide(r.Context(), &q, h)
	if a.Status != http.StatusOK {
		problem.Send(w, a.Status, a.ContentType, a.Body)
		return
	}
	h["Content-Type"] = jsonType
	_, _ = w.Write(checkResponse{a.Account, a.KeyID, a.Ticket}.append(make([]byte, 0, 128))) // it is metered either way
}

// append is the JSON encoding, without reflection.
func (c checkResponse) append(out []byte) []byte {
	out = append(out, '{')
	for _, field := range [...][2]string{{`"account":`, c.Account}, {`"key_id":`, c.KeyID}, {`"ticket":`, c.Ticket}} {
		if field[1] == "" {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(append(out, field[0]...), field[1]) // ids are valid UTF-8
	}
	return append(out, "}\n"...)
}

func noHeader(string) bool { return false }

func (in *checkRequest) ask(q *gateway.Question) (p *problem.Problem) {
	switch {
	case in.IP != "" && !clientip.Parse(in.IP).IsValid():
		return badRequest("The field ip must be one IPv4 or IPv6 address.")
	case in.CU != nil && (*in.CU < 0 || *in.CU > meter.MaxAmount):
		return badRequest("The field cu must be from 0 to %d.", int64(meter.MaxAmount))
	case in.SettleWithin < 0 || in.SettleWithin > maxSettleWithin:
		return badRequest("The field settle_within must be from 1 to %d seconds.", maxSettleWithin)
	case len(in.Path) > maxText:
		return badRequest("The field path must be at most %d bytes.", maxText)
	}
	q.Asker, q.Key, q.Person = &application, strings.TrimSpace(in.Key), strings.TrimSpace(in.Person)
	q.Method, q.Host, q.Peer = strings.ToUpper(in.Method), in.Host, in.IP
	if in.Headers == nil {
		q.Told = noHeader
	} else {
		q.Header = make(http.Header, len(in.Headers))
	}
	for name, value := range in.Headers {
		q.Header.Add(name, value)
	}
	if body := in.Body; body != nil {
		q.Body = func() ([]byte, *problem.Problem) { return []byte(*body), nil }
	}
	if in.CU != nil {
		q.Pricing = decide.Pricing{CU: *in.CU, HasCU: true}
	}
	if in.Settle || in.SettleWithin > 0 {
		q.SettleWithin = time.Duration(cmp.Or(in.SettleWithin, defaultSettleWithin)) * time.Second
	}
	q.URL, p = gateway.ParseTarget(in.Path)
	return p
}

func settle(g *gateway.Gateway, w http.ResponseWriter, r *http.Request) {
	var in settleRequest
	p := decode(w, r, &in)
	if p == nil {
		p = in.apply(g)
	}
	if p != nil {
		p.Write(w)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// apply leaves the ticket open after a mistake, so that the call can be sent again.
func (in *settleRequest) apply(g *gateway.Gateway) *problem.Problem {
	status := cmp.Or(in.Status, http.StatusOK)
	if status < http.StatusContinue || status > 599 {
		return badRequest("The field status must be from 100 to 599.")
	}
	var cost weircost.Cost
	var err error
	text := in.Cost
	if text != "" {
		cost, err = weircost.Parse(text)
	}
	if err == nil && in.CU != nil {
		text = weircost.Format(*in.CU, cost.Fields)
		_, err = weircost.Parse(text)
	}
	if err != nil {
		return badRequest("The cost cannot be read: %v.", err)
	}
	return g.Settle(in.Ticket, status, text)
}
