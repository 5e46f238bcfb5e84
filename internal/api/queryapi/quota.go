package queryapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/policy"
)

// maxKeys bounds the keys that one account's quota shows.
const maxKeys = 100

// An AccountQuota is how an account stands against each of its limits.
type AccountQuota struct {
	Account     string     `json:"account"`
	Plan        string     `json:"plan"`
	Time        time.Time  `json:"time"`
	Limits      []Standing `json:"limits" nullable:"false"`
	KeysLeftOut int        `json:"keys_left_out,omitempty" doc:"Keys beyond the first 100. Ask for one with key."`
}

// NearQuotas are the quotas that have reached a share of their limit.
type NearQuotas struct {
	Time   time.Time  `json:"time"`
	Quotas []Standing `json:"quotas" nullable:"false" doc:"The fullest first."`
	Total  int        `json:"total" doc:"How many there are, with those beyond limit."`
}

// A Standing is one counter of a limit.
type Standing struct {
	Account   string    `json:"account"`
	Name      string    `json:"name"`
	Unit      string    `json:"unit" doc:"requests, cu, concurrent or a meter's name."`
	Per       string    `json:"per,omitempty" doc:"day, month or a duration."`
	By        []string  `json:"by" nullable:"false"`
	Key       string    `json:"key,omitempty" doc:"The key's id, if the limit counts by key."`
	Shadow    bool      `json:"shadow,omitempty"`
	Limit     string    `json:"limit" doc:"With the account's override. For a bucket, what it holds."`
	Used      string    `json:"used,omitempty" doc:"Absent if the limit counts by something else than account and key."`
	Remaining string    `json:"remaining,omitempty"`
	Share     string    `json:"share,omitempty" doc:"used as a part of limit, to four places."`
	Reset     time.Time `json:"reset,omitzero" required:"false" doc:"The end of a quota's period, or when remaining next rises."`
	RunsOut   time.Time `json:"runs_out,omitzero" required:"false" doc:"When a quota will be used up at its pace so far. Absent if it will last."`
}

// A QuotaQuery names an account, and perhaps one of its keys.
type QuotaQuery struct {
	ID  string `path:"id"`
	Key string `query:"key" doc:"Show limits by key only for the key with this id."`
}

type nearChoice struct {
	Above float64 `query:"above" default:"0.8" minimum:"0" maximum:"1000" doc:"The share of its limit that a quota must have reached."`
	Limit int     `query:"limit" default:"100" minimum:"1" maximum:"10000" doc:"The most quotas to list."`
}

func (p Part) mountQuota(a huma.API) {
	huma.Register(a, huma.Operation{
		OperationID: "get-quota", Method: http.MethodGet, Path: "/v1/accounts/{id}/quota", Tags: []string{"usage"},
		Summary: "Show how an account stands against each limit", Description: "It reads the live counters that refuse requests.",
	}, p.Quota)
	huma.Register(a, huma.Operation{
		OperationID: "list-quotas", Method: http.MethodGet, Path: "/v1/quotas", Tags: []string{"usage"},
		Summary: "List the quotas that are near their limit",
	}, p.near)
}

// Quota answers GET /v1/accounts/{id}/quota.
func (p Part) Quota(ctx context.Context, in *QuotaQuery) (*api.Reply[AccountQuota], error) {
	account, err := p.Mirror.GetAccount(ctx, in.ID)
	if err != nil {
		return nil, api.RegistryError(err)
	}
	now := time.Now().UTC()
	keys := p.Mirror.ActiveKeys(account.ID, now)[account.ID]
	if in.Key != "" {
		key, ok := p.Mirror.Key(in.Key)
		if !ok || key.Account != account.ID {
			return nil, huma.Error404NotFound(fmt.Sprintf("account %q has no key with that id", account.ID))
		}
		keys = []accounts.Key{key}
	}
	standings, err := p.Quotas.Account(ctx, account, keys[:min(len(keys), maxKeys)], now)
	if err != nil {
		return nil, countersError(err)
	}
	quota.Backdate(ctx, p.Ledger, standings)
	answer := AccountQuota{Account: account.ID, Plan: account.Plan, Time: now, Limits: ShowStandings(standings)}
	if slices.ContainsFunc(standings, func(s quota.Standing) bool { return s.Counted && s.Limit.CountsBy(policy.Key) }) {
		answer.KeysLeftOut = max(len(keys)-maxKeys, 0)
	}
	return api.ReplyWith(answer), nil
}

func (p Part) near(ctx context.Context, in *nearChoice) (*api.Reply[NearQuotas], error) {
	if !(in.Above >= 0) { // NaN passes every bound
		return nil, huma.Error422UnprocessableEntity("above must be a number such as 0.8")
	}
	p.catchUp(ctx)
	now := time.Now().UTC()
	near, total, err := p.Quotas.Near(ctx, now, decimal.NewFromFloat(in.Above), in.Limit)
	if err != nil {
		return nil, countersError(err)
	}
	quota.Backdate(ctx, p.Ledger, near)
	return api.ReplyWith(NearQuotas{now, ShowStandings(near), total}), nil
}

func countersError(err error) error {
	if errors.Is(err, quota.ErrNoPolicy) {
		return huma.Error404NotFound(err.Error())
	}
	return huma.Error503ServiceUnavailable("the live counters cannot be read: check that ingest is running", err)
}

// ShowStandings puts standings in the form that the API gives them.
func ShowStandings(standings []quota.Standing) []Standing {
	shown := make([]Standing, len(standings))
	for i, s := range standings {
		l := s.Limit
		shown[i] = Standing{
			Account: s.Account, Name: l.Name, Unit: l.Counts(), Per: l.Per(), By: l.Subject(), Key: s.Key, Shadow: l.Rule.Shadow,
			Limit: s.Max.String(), Reset: s.Reset, RunsOut: s.RunsOut.Truncate(time.Second),
		}
		if s.Counted {
			shown[i].Used, shown[i].Remaining, shown[i].Share = s.Used.String(), s.Remaining.String(), strconv.FormatFloat(s.Share, 'f', 4, 64)
		}
	}
	return shown
}
