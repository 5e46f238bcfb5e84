package queryapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
)

// outcomes is indexed by events.Outcome.
var outcomes = []string{"admitted", "refused", "rejected", "continued"}

// A RequestPage is part of the answer to a search.
type RequestPage struct {
	Requests []Request `json:"requests" nullable:"false" doc:"Newest first."`
	Next     string    `json:"next,omitempty" doc:"Absent on the last page."`
}

// A Request is one recorded request.
type Request struct {
	Time     time.Time         `json:"time"`
	ID       string            `json:"id,omitempty" doc:"What the client got in Weir-Request-Id. An admitted request has none."`
	Account  string            `json:"account,omitempty"`
	Key      string            `json:"key,omitempty"`
	Plan     string            `json:"plan,omitempty"`
	Method   string            `json:"method"`
	Route    string            `json:"route,omitempty"`
	Call     string            `json:"call,omitempty" doc:"The JSON-RPC method, batch or other."`
	Outcome  string            `json:"outcome" enum:"admitted,refused,rejected,continued"`
	Status   int               `json:"status"`
	Limit    string            `json:"limit,omitempty" doc:"The limit that refused it."`
	Shadow   []string          `json:"shadow,omitempty" doc:"The shadow limits that would have."`
	CU       string            `json:"cu" doc:"What was billed."`
	Duration string            `json:"duration" doc:"In seconds."`
	Fields   map[string]string `json:"fields,omitempty" doc:"Those of Weir-Cost."`
	Voided   bool              `json:"voided,omitempty"`
	Why      string            `json:"why" doc:"What happened, in words."`
}

type requestSearch struct {
	ID        string `query:"id" maxLength:"64" doc:"A request's id. With no from or to, it is looked for at any time."`
	Account   string `query:"account" maxLength:"200"`
	Key       string `query:"key" maxLength:"200" doc:"A key's id."`
	Route     string `query:"route" maxLength:"1024" doc:"A pattern, as the policy has it."`
	Status    uint16 `query:"status" minimum:"100" maximum:"599"`
	Outcome   string `query:"outcome" enum:"admitted,refused,rejected,continued"`
	RefusedBy string `query:"refused_by" maxLength:"64" doc:"The limit that refused, or the shadow limit that would have."`
	Span
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"The most requests on a page."`
	After string `query:"after" maxLength:"100" doc:"The next of the page before."`
}

type requestCalls struct {
	Part
	book *charges.Book
}

func (p Part) mountRequests(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "list-requests", Method: http.MethodGet, Path: "/v1/requests", Tags: []string{"usage"},
		Summary: "Search the recorded requests", Description: "Each comes with the reason for its outcome.",
	}, requestCalls{p, charges.NewBook(p.Mirror)}.search)
}

func (c requestCalls) search(ctx context.Context, in *requestSearch) (*api.Reply[RequestPage], error) {
	s := ledger.Search{Account: in.Account, Key: in.Key, Route: in.Route, Status: in.Status, Limit: in.RefusedBy, After: in.After, Size: in.Limit}
	if in.Outcome != "" {
		s.Outcomes = []events.Outcome{events.Outcome(slices.Index(outcomes, in.Outcome))}
	}
	c.catchUp(ctx)
	from, to, zone, err := in.resolve(c.Mirror.Account(in.Account), time.Now())
	if err != nil {
		return nil, err
	}
	if s.From, s.To = from, to; in.ID != "" {
		id := strings.TrimSpace(in.ID)
		if s.RequestID, err = strconv.ParseUint(id, 16, 64); err != nil || len(id) != 16 || s.RequestID == 0 {
			return nil, huma.Error422UnprocessableEntity("a request's id is the 16 hexadecimal digits of Weir-Request-Id")
		}
		if in.From == "" {
			s.From = time.Unix(0, 0)
		}
	}
	found, next, err := c.Ledger.Search(ctx, s)
	if err != nil {
		return nil, ledgerError(err)
	}
	page := RequestPage{Requests: make([]Request, len(found)), Next: next}
	for i, e := range found {
		at := time.Unix(0, e.Time).In(zone)
		r := Request{
			Time: at, Account: e.Account, Key: e.KeyID, Plan: e.Plan, Method: e.Method, Route: e.Route, Call: e.Call,
			Outcome: outcomes[e.Outcome], Status: int(e.Status), Limit: e.Limit, Shadow: e.Shadow, CU: strconv.FormatInt(e.CU, 10),
			Duration: decimal.New(e.Duration.Microseconds(), -6).String(), Fields: map[string]string{}, Voided: e.Voided,
			Why: explain(&e, c.book.RulesAt(at), c.Mirror.Account(e.Account)),
		}
		if e.RequestID != 0 {
			r.ID = fmt.Sprintf("%016x", e.RequestID)
		}
		for _, f := range e.Fields {
			r.Fields[f.Name] = f.Value
		}
		page.Requests[i] = r
	}
	return api.ReplyWith(page), nil
}
