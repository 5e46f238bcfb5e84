package ingestapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/ledger"
)

// ledgerWait is how long a call waits for the ledger.
const ledgerWait = 30 * time.Second

// A NewVoid names one outside event, or an account and a range.
type NewVoid struct {
	Source  string    `json:"source,omitempty" maxLength:"512" doc:"With id, the outside event to cancel."`
	ID      string    `json:"id,omitempty" maxLength:"512"`
	Account string    `json:"account,omitempty" maxLength:"200" doc:"With from and to, the usage to cancel. Events that arrive after the void still count."`
	From    time.Time `json:"from,omitzero" required:"false"`
	To      time.Time `json:"to,omitzero" required:"false" doc:"Excluded."`
	Type    string    `json:"type,omitempty" maxLength:"512" doc:"Narrows a range to events of one type. The edge's own have the type request."`
	Reason  string    `json:"reason" minLength:"1" maxLength:"1000"`
	VoidID  string    `json:"void_id,omitempty" maxLength:"200" doc:"A void is applied once for each void_id. Default: a hash of the other fields."`
}

// A Void is an entry of the trail.
type Void struct {
	NewVoid
	Made    time.Time `json:"made,omitzero" required:"false"`
	Events  uint64    `json:"events" doc:"How many events it cancelled that no earlier void had."`
	Pending bool      `json:"pending,omitempty" doc:"With status 202: the void is durable, and will be applied."`
}

// A VoidPage is part of the trail, newest first.
type VoidPage struct {
	Voids []Void `json:"voids" nullable:"false"`
	Next  string `json:"next,omitempty"`
}

type voidFilter struct {
	Account string `query:"account" maxLength:"200"`
	Paging
}

func (p Part) mountVoids(a huma.API) {
	registerStore(a, huma.Operation{
		OperationID: "void", Method: http.MethodPost, Path: "/v1/voids", Tags: []string{"events"},
		Summary:     "Cancel an event, or an account's usage in a range",
		Description: "It gives quota back, and is safe to send again. The status is 202 if the ledger takes more than 30 s.",
	}, p.void)
	huma.Register(a, huma.Operation{
		OperationID: "list-voids", Method: http.MethodGet, Path: "/v1/voids", Tags: []string{"events"}, Summary: "List voids",
	}, p.listVoids)
}

func (v NewVoid) check() error {
	var cause string
	one := v.Source != "" && v.ID != "" && v.Account == "" && v.Type == "" && v.From.IsZero() && v.To.IsZero()
	switch {
	case strings.TrimSpace(v.Reason) == "":
		cause = "a void needs a reason"
	case one:
		return nil
	case v.Source != "" || v.ID != "" || v.Account == "" || v.From.IsZero() || v.To.IsZero():
		cause = "give either an event's source and id, or an account with from and to"
	case !v.From.Before(v.To):
		cause = "from must be before to"
	default:
		return nil
	}
	return huma.Error422UnprocessableEntity(cause)
}

func (p Part) void(ctx context.Context, in *struct{ Body NewVoid }) (*stored[Void], error) {
	v := in.Body
	if err := v.check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, voidError(err)
	}
	made, created, err := l.SendVoid(ctx, p.Bus, ledger.Void{
		ID: v.VoidID, Reason: v.Reason, Source: v.Source, Event: v.ID, Account: v.Account, Type: v.Type, From: v.From, To: v.To,
		Oldest: p.oldest(),
	})
	shown := voidOf(made)
	if shown.Pending = errors.Is(err, ledger.ErrVoidPending); shown.Pending {
		return &stored[Void]{http.StatusAccepted, shown}, nil
	}
	return store(shown, created), voidError(err)
}

func (p Part) listVoids(ctx context.Context, in *voidFilter) (*api.Reply[VoidPage], error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, voidError(err)
	}
	trail, err := l.Voids(ctx, in.Account, in.After, in.Limit+1)
	page := VoidPage{Voids: []Void{}}
	if len(trail) > in.Limit {
		trail, page.Next = trail[:in.Limit], trail[in.Limit-1].ID
	}
	for _, v := range trail {
		page.Voids = append(page.Voids, voidOf(v))
	}
	return api.ReplyWith(page), voidError(err)
}

func voidError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ledger.ErrNoEvent):
		return huma.Error404NotFound(err.Error())
	case errors.Is(err, ledger.ErrVoidExpired):
		return huma.Error422UnprocessableEntity(err.Error())
	case errors.Is(err, ledger.ErrVoidDiffers):
		return huma.Error409Conflict(err.Error())
	}
	return huma.Error503ServiceUnavailable("the ledger or NATS did not answer: try again", err)
}

func voidOf(v ledger.Void) Void {
	asked := NewVoid{Source: v.Source, ID: v.Event, Account: v.Account, From: v.From.UTC(), To: v.To.UTC(), Type: v.Type, Reason: v.Reason, VoidID: v.ID}
	return Void{NewVoid: asked, Made: v.Made.UTC(), Events: v.Events}
}
