// Package customerapi is the part of the API for customers: one account's usage, quotas and statements, to the holder
// of one of its keys or of a link. Each call is a narrowed view of an operator's, and takes its account from the
// credential alone.
package customerapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/pkg/policy"
)

// atOnce bounds the customers' calls that run together, so that they cannot crowd operators out of the ledger.
const atOnce = 2

// A Part holds what the operations need. Its server must also have queryapi's part and billingapi's.
type Part struct{ Mirror *accounts.Mirror }

// A Customer is the caller's account.
type Customer struct {
	Account  string    `json:"account"`
	Plan     string    `json:"plan,omitempty" doc:"Absent if the account is not registered."`
	Timezone string    `json:"timezone"`
	Created  time.Time `json:"created,omitzero" required:"false"`
	Meters   []string  `json:"meters" nullable:"false" doc:"Those that /v1/me/usage takes."`
	Expires  time.Time `json:"expires,omitzero" required:"false" doc:"When the link ends."`
}

type ownUsage struct {
	Meter string `query:"meter" default:"requests" maxLength:"200" doc:"requests, refused, cu, or a meter that the account's plan prices."`
	queryapi.Span
	Window  string   `query:"window" doc:"minute, hour, day or month. Default: one row for each group."`
	GroupBy []string `query:"group_by" enum:"key,route,method,call,status,limit" maxItems:"2"`
}

type ownStatement struct {
	Period string `query:"period" maxLength:"20" doc:"The month that the period starts in, as 2026-06. Default: the current period."`
}

type calls struct {
	Part
	server  *api.Server
	running chan struct{}
}

// Mount registers the part's operations.
func (p Part) Mount(s *api.Server) {
	c := calls{p, s, make(chan struct{}, atOnce)}
	register(c, "", "Get the caller's account", c.customer)
	register(c, "/usage", "Query one of the caller's meters", c.usage)
	register(c, "/quota", "Show how the caller's account stands against each limit", c.quota)
	register(c, "/statement", "Get one of the caller's statements", c.statement)
	c.mountLinks()
}

func register[I, T any](c calls, path, summary string, answer func(context.Context, access.Caller, *I) (T, error)) {
	huma.Register(c.server.Admin, huma.Operation{
		OperationID: "get-me" + strings.ReplaceAll(path, "/", "-"), Method: http.MethodGet, Path: "/v1/me" + path,
		Tags: []string{"customers"}, Summary: summary, Metadata: api.Allow(access.Customer),
	}, func(ctx context.Context, in *I) (*api.Reply[T], error) {
		caller, _ := access.From(ctx)
		if caller.Account == "" { // To the operators' calls that would mean every account.
			return nil, huma.Error401Unauthorized("the caller has no account")
		}
		select {
		case c.running <- struct{}{}:
			defer func() { <-c.running }()
		case <-ctx.Done():
			return nil, errUnavailable()
		}
		body, err := answer(ctx, caller, in)
		if refusal, ok := errors.AsType[huma.StatusError](err); err != nil && (!ok || refusal.GetStatus() >= http.StatusInternalServerError) {
			err = errUnavailable() // The cause, which is in the log, names the operator's machines.
		}
		return api.ReplyWith(body), err
	})
}

func errUnavailable() error {
	return huma.Error503ServiceUnavailable("this cannot be read now: try again")
}

func (c calls) customer(_ context.Context, caller access.Caller, _ *struct{}) (Customer, error) {
	me := Customer{Account: caller.Account, Timezone: "UTC", Meters: c.meters(caller.Account), Expires: caller.Expires}
	if a := c.Mirror.Account(caller.Account); a != nil {
		me.Plan, me.Timezone, me.Created = a.Plan, a.Timezone, a.History[0].Since
	}
	return me, nil
}

// meters leaves out those that the account does not pay for, which may hold the operator's own costs.
func (c calls) meters(account string) []string {
	names := []string{policy.MeterRequests, policy.MeterRefused, policy.MeterCU}
	a, rules := c.Mirror.Account(account), c.Mirror.Policy()
	if a == nil || rules == nil || rules.Plans[a.Plan] == nil || rules.Plans[a.Plan].Price == nil {
		return names
	}
	for _, charge := range rules.Plans[a.Plan].Price.Charges {
		if !slices.Contains(names, charge.Meter) {
			names = append(names, charge.Meter)
		}
	}
	return names
}

func (c calls) usage(ctx context.Context, caller access.Caller, in *ownUsage) (queryapi.Usage, error) {
	if meters := c.meters(caller.Account); !slices.Contains(meters, in.Meter) {
		return queryapi.Usage{}, huma.Error422UnprocessableEntity(fmt.Sprintf("meter must be one of %s", strings.Join(meters, ", ")))
	}
	return api.Ask[queryapi.Usage](ctx, c.server, "/v1/usage?"+url.Values{
		"account": {caller.Account}, "meter": {in.Meter}, "from": {in.From}, "to": {in.To}, "tz": {in.TZ}, "window": {in.Window}, "group_by": in.GroupBy,
	}.Encode())
}

// quota leaves out shadow limits, which are the operator's experiments. The operator's call already gives no use for a
// counter that other accounts share.
func (c calls) quota(ctx context.Context, caller access.Caller, _ *struct{}) (queryapi.AccountQuota, error) {
	quota, err := api.Ask[queryapi.AccountQuota](ctx, c.server, "/v1/accounts/"+url.PathEscape(caller.Account)+"/quota")
	quota.Limits = slices.DeleteFunc(quota.Limits, func(s queryapi.Standing) bool { return s.Shadow })
	return quota, err
}

func (c calls) statement(ctx context.Context, caller access.Caller, in *ownStatement) (billing.Statement, error) {
	return api.Ask[billing.Statement](ctx, c.server, "/v1/accounts/"+url.PathEscape(caller.Account)+"/statement?period="+url.QueryEscape(in.Period))
}
