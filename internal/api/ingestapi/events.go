package ingestapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

// eventUploadBytes is the room for large batches at once.
const eventUploadBytes = 4 * cloudevent.MaxBodyBytes

// AcceptedEvents says that events are durable.
type AcceptedEvents struct {
	Accepted  int      `json:"accepted" doc:"Repeats included. The ledger drops those."`
	Unmetered []string `json:"unmetered" nullable:"false" doc:"The first 100 of their types that no meter reads. Such events are stored all the same."`
}

type eventUpload struct {
	RawBody []byte `contentType:"application/cloudevents+json"`

	header func(string) string
}

// Resolve keeps the headers, which hold the attributes in the binary mode.
func (in *eventUpload) Resolve(ctx huma.Context) []error {
	in.header = ctx.Header
	return nil
}

func (p Part) mountEvents(a huma.API) {
	body := &huma.RequestBody{Content: map[string]*huma.MediaType{
		cloudevent.BatchType: {Schema: &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject}}},
		"application/json":   {Schema: &huma.Schema{Type: huma.TypeObject, Description: "An event's data, with its attributes in ce- headers."}},
	}}
	huma.Register(a, huma.Operation{
		OperationID: "send-events", Method: http.MethodPost, Path: "/v1/events", Tags: []string{"events"},
		Summary: "Report usage as CloudEvents", DefaultStatus: http.StatusAccepted, RequestBody: body,
		Description: "Structured, binary or batch mode. The subject is the account. Of events with one source and id the first " +
			"counts, so it is safe to send again. One bad event refuses its whole batch.",
		MaxBodyBytes: cloudevent.MaxBodyBytes, BodyReadTimeout: time.Minute, SkipValidateBody: true,
		Middlewares: huma.Middlewares{newUploads(a, eventUploadBytes).admit},
	}, p.sendEvents)
	body.Required = false // An event in the binary mode may have no data.
}

func (p Part) sendEvents(ctx context.Context, in *eventUpload) (*api.Reply[AcceptedEvents], error) {
	rules := cloudevent.Rules{Now: time.Now(), Meters: ledger.MetersOf(p.Registry.Policy())}
	batch, err := cloudevent.ReadHTTP(in.header, in.RawBody)
	if err == nil {
		if rules.Oldest, err = p.oldestFor(ctx, batch); err != nil {
			return nil, huma.Error503ServiceUnavailable("events this old need the ledger, which did not answer: send these again", err)
		}
		err = rules.Check(batch)
	}
	if bad, ok := errors.AsType[*cloudevent.Error](err); ok {
		return nil, huma.Error422UnprocessableEntity(err.Error(), &huma.ErrorDetail{Location: fmt.Sprintf(RowLocation, bad.Index), Message: bad.Cause.Error()})
	} else if errors.Is(err, cloudevent.ErrFormat) {
		return nil, huma.Error415UnsupportedMediaType(err.Error())
	} else if err != nil {
		return nil, huma.Error422UnprocessableEntity(err.Error())
	}
	if err := ledger.PublishEvents(ctx, p.Bus, batch); err != nil {
		return nil, huma.Error503ServiceUnavailable("NATS is away, or full of events that wait for the ledger: send these again", err)
	}
	return api.ReplyWith(AcceptedEvents{Accepted: len(batch), Unmetered: unmetered(batch, rules.Meters)}), nil
}

// oldest returns the earliest time whose raw events are sure to be kept.
func (p Part) oldest() time.Time {
	return time.Unix(max(time.Now().Add(-ledger.Retention(p.Retention, p.Registry.Policy())).Unix(), 0), 0)
}

// oldestFor also allows for months that were frozen under a shorter retention, where an event would never count. Only a
// batch that is old enough to reach one waits for the ledger.
func (p Part) oldestFor(ctx context.Context, batch []cloudevent.Event) (time.Time, error) {
	oldest, recent := p.oldest(), time.Now().Add(-ledger.LeastRetention)
	if !slices.ContainsFunc(batch, func(e cloudevent.Event) bool { return !e.Time.Before(oldest) && e.Time.Before(recent) }) {
		return oldest, nil
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	l, err := p.Ledger(ctx)
	if err != nil {
		return oldest, err
	}
	unfrozen, err := l.Unfrozen(ctx)
	return slices.MaxFunc([]time.Time{oldest, unfrozen}, time.Time.Compare), err
}

func unmetered(batch []cloudevent.Event, meters map[string]*policy.Meter) []string {
	const most = 100
	types, metered := []string{}, ledger.MeteredTypes(meters)
	for _, e := range batch {
		if !metered[e.Type] && len(types) < most && !slices.Contains(types, e.Type) {
			types = append(types, e.Type)
		}
	}
	return types
}
