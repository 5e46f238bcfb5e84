package queryapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/ledger"
)

// Usage is the answer to a usage query.
type Usage struct {
	Rows []UsageRow `json:"rows" nullable:"false"`
	Next string     `json:"next,omitempty" doc:"Given as after, it brings the next page."`
}

// A UsageRow is one group's usage in one window.
type UsageRow struct {
	Start time.Time         `json:"start"`
	End   time.Time         `json:"end"`
	Group map[string]string `json:"group" doc:"A value for each dimension of group_by."`
	Value string            `json:"value" doc:"An exact decimal."`
}

// A UsageQuery asks for one meter's usage.
type UsageQuery struct {
	Meter   string `query:"meter" default:"requests" doc:"A meter of the policy, or requests (admitted), refused, cu (billed), shadowed, latency_p50, latency_p95, latency_p99 or outside_events."`
	Account string `query:"account" doc:"Default: all accounts."`
	Span
	Window  string   `query:"window" doc:"minute, hour, day or month. Default: one row for each group."`
	GroupBy []string `query:"group_by,explode" doc:"Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit, or the fields of the meter's group_by."`
	Filter  []string `query:"filter,explode" doc:"DIMENSION:VALUE. Repeat it to accept more values, or to narrow by more dimensions."`
	Top     int      `query:"top" minimum:"0" maximum:"100000" doc:"Only this many groups: those with the highest values over the whole range. It takes neither limit nor after."`
	Limit   int      `query:"limit" minimum:"0" maximum:"50000" doc:"Rows in a page. Default: one page, and an error past 100,000 rows."`
	After   string   `query:"after" doc:"The previous page's next."`
}

// MeterList is what can be queried, and what was stored that no meter reads.
type MeterList struct {
	Meters    []MeterInfo     `json:"meters" nullable:"false"`
	Unmetered []UnmeteredType `json:"unmetered" nullable:"false"`
}

// A MeterInfo describes a meter.
type MeterInfo struct {
	Name       string   `json:"name"`
	Event      string   `json:"event,omitempty" doc:"The type that it reads. A built-in meter has none."`
	Aggregate  string   `json:"aggregate,omitempty"`
	Field      string   `json:"field,omitempty"`
	Dimensions []string `json:"dimensions" nullable:"false"`
}

// An UnmeteredType is a type of outside event that no meter reads.
type UnmeteredType struct {
	Type   string `json:"type"`
	Events string `json:"events" doc:"How many are stored."`
}

func (p Part) mountUsage(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "get-usage", Method: http.MethodGet, Path: "/v1/usage", Tags: []string{"usage"},
		Summary: "Query one meter", Description: "Counts and sums of 0 are left out, but a query with no window and no group has its one row.",
	}, p.Usage)
	huma.Register(a, huma.Operation{
		OperationID: "list-meters", Method: http.MethodGet, Path: "/v1/meters", Tags: []string{"usage"},
		Summary: "List the meters, and the types of event that none reads",
	}, p.listMeters)
}

func (p Part) listMeters(ctx context.Context, _ *struct{}) (*api.Reply[MeterList], error) {
	p.catchUp(ctx)
	meters, list := ledger.MetersOf(p.Mirror.Policy()), MeterList{Unmetered: []UnmeteredType{}}
	for _, name := range ledger.MeterNames(meters) {
		info := MeterInfo{Name: name, Dimensions: ledger.Dimensions(name, meters)}
		if m := meters[name]; m != nil {
			info.Event, info.Aggregate, info.Field = m.Event, m.Aggregate.String(), m.Field
		}
		list.Meters = append(list.Meters, info)
	}
	rows, err := p.Ledger.Usage(ctx, ledger.Query{Meter: ledger.OutsideEvents, To: time.Now().AddDate(1, 0, 0), GroupBy: []string{"type"}})
	if err != nil {
		return nil, ledgerError(err)
	}
	metered := ledger.MeteredTypes(meters)
	for _, r := range rows {
		if kind := r.Group["type"]; !metered[kind] {
			list.Unmetered = append(list.Unmetered, UnmeteredType{kind, r.Value.String()})
		}
	}
	return api.ReplyWith(list), nil
}

// Usage answers GET /v1/usage.
func (p Part) Usage(ctx context.Context, in *UsageQuery) (*api.Reply[Usage], error) {
	q := ledger.Query{Meter: in.Meter, Account: in.Account, Window: ledger.Window(in.Window), Filters: map[string][]string{}}
	p.catchUp(ctx)
	var err error
	if q.From, q.To, q.Zone, err = in.resolve(p.Mirror.Account(in.Account), time.Now()); err != nil {
		return nil, err
	}
	q.Meters, q.Top = ledger.MetersOf(p.Mirror.Policy()), in.Top
	if in.Limit > 0 {
		q.Limit = in.Limit + 1
	}
	q.GroupBy = strings.FieldsFunc(strings.Join(in.GroupBy, ","), func(r rune) bool { return r == ',' || r == ' ' })
	if in.After != "" {
		after, err := parseCursor(in.After, q.GroupBy)
		if err != nil {
			return nil, err
		}
		q.From, q.To, q.After = after.from, after.to, &after.last
	}
	for _, filter := range in.Filter {
		dimension, value, ok := strings.Cut(filter, ":")
		if !ok {
			return nil, huma.Error422UnprocessableEntity("a filter is DIMENSION:VALUE, such as status:200")
		}
		q.Filters[dimension] = append(q.Filters[dimension], value)
	}
	rows, err := p.Ledger.Usage(ctx, q)
	if err != nil {
		return nil, ledgerError(err)
	}
	var usage Usage
	if in.Limit > 0 && len(rows) > in.Limit {
		rows, usage.Next = rows[:in.Limit], cursorAt(q, rows[in.Limit-1])
	}
	usage.Rows = make([]UsageRow, len(rows))
	for i, r := range rows {
		usage.Rows[i] = UsageRow{r.Start, r.End, r.Group, r.Value.String()}
	}
	return api.ReplyWith(usage), nil
}
