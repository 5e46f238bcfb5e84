// Package customerapi is the part of the API for customers: one account's usage and quotas, to the holder of one of its
// keys or of a link, and its money only to a link. Each call is a narrowed view of an operator's, and takes its account
// from the credential alone.
package customerapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/pkg/policy"
)

// atOnce bounds the customers' calls that run together, so that they cannot crowd operators out of the ledger.
const atOnce = 2

// A Part holds what the operations need.
type Part struct {
	Registry *accounts.Registry
	Queries  queryapi.Part
	Billing  billingapi.Query
}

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
	register(c, "/statement", "Get one of the caller's statements, with a link", c.statement)
	c.mountLinks()
}

func register[I, T any](c calls, path, summary string, answer func(context.Context, access.Caller, *I) (*api.Reply[T], error)) {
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
			return nil, huma.Error503ServiceUnavailable("other customers' calls took too long")
		}
		return answer(ctx, caller, in)
	})
}

func (c calls) customer(_ context.Context, caller access.Caller, _ *struct{}) (*api.Reply[Customer], error) {
	me := Customer{Account: caller.Account, Timezone: "UTC", Meters: c.meters(caller.Account), Expires: caller.Expires}
	if a := c.Registry.Account(caller.Account); a != nil {
		me.Plan, me.Timezone, me.Created = a.Plan, a.Timezone, a.History[0].Since
	}
	return api.ReplyWith(me), nil
}

// meters leaves out those that the account does not pay for, which may hold the operator's own costs.
func (c calls) meters(account string) []string {
	names := []string{policy.MeterRequests, policy.MeterRefused, policy.MeterCU}
	a, rules := c.Registry.Account(account), c.Registry.Policy()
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

func (c calls) usage(ctx context.Context, caller access.Caller, in *ownUsage) (*api.Reply[queryapi.Usage], error) {
	if meters := c.meters(caller.Account); !slices.Contains(meters, in.Meter) {
		return nil, huma.Error422UnprocessableEntity(fmt.Sprintf("meter must be one of %s", strings.Join(meters, ", ")))
	}
	return c.Queries.Usage(ctx, &queryapi.UsageQuery{Account: caller.Account, Meter: in.Meter, Span: in.Span, Window: in.Window, GroupBy: in.GroupBy})
}

// quota leaves out shadow limits, which are the operator's experiments, and for a key spend limits, whose use is the
// bill. The operator's call already gives no use for a counter that other accounts share.
func (c calls) quota(ctx context.Context, caller access.Caller, _ *struct{}) (*api.Reply[queryapi.AccountQuota], error) {
	quota, err := c.Queries.Quota(ctx, &queryapi.QuotaQuery{ID: caller.Account})
	if err == nil {
		quota.Body.Limits = slices.DeleteFunc(quota.Body.Limits, func(s queryapi.Standing) bool { return s.Shadow || caller.ByKey && s.Unit == "spend" })
	}
	return quota, err
}

func (c calls) statement(ctx context.Context, caller access.Caller, in *ownStatement) (*api.Reply[billing.Statement], error) {
	if caller.ByKey {
		return nil, huma.Error403Forbidden("an API key does not open statements: ask for a link to the account's page")
	}
	return c.Billing.Statement(ctx, &billingapi.StatementQuery{ID: caller.Account, Period: in.Period})
}
