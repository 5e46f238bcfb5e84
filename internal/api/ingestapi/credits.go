package ingestapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/quota"
)

// A NewTopUp adds prepaid credits.
type NewTopUp struct {
	ID     string      `json:"id" doc:"Your name for the top-up, such as the payment's id. The same one again adds nothing."`
	Meter  string      `json:"meter" example:"cu"`
	Amount TopUpAmount `json:"amount"`
}

// A TopUpAmount is a whole number of a meter's units.
type TopUpAmount int64

// Schema implements huma.SchemaProvider.
func (TopUpAmount) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "A whole number above 0, as a number or a decimal string."}
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *TopUpAmount) UnmarshalJSON(text []byte) error {
	if (*Override)(a).UnmarshalJSON(text) != nil {
		return errors.New("the amount must be a whole number")
	}
	return nil
}

// A TopUp has been stored.
type TopUp struct {
	ID     string    `json:"id"`
	Meter  string    `json:"meter"`
	Amount string    `json:"amount"`
	Time   time.Time `json:"time"`
}

// Credits are an account's prepaid credits.
type Credits struct {
	Account  string    `json:"account"`
	Balances []Balance `json:"balances" nullable:"false"`
	TopUps   []TopUp   `json:"top_ups" nullable:"false" doc:"Oldest first."`
}

// A Balance is the credits for one meter.
type Balance struct {
	Meter   string `json:"meter"`
	Added   string `json:"added"`
	Used    string `json:"used" doc:"With what requests in flight hold."`
	Balance string `json:"balance" doc:"Negative if a cost that was known only afterwards is owed."`
	Spent   string `json:"spent" enum:"never,after_quota,always,before_bill" doc:"When the account's plan spends them."`
}

var spendings = map[accounts.Spending]string{
	accounts.Kept: "never", accounts.AfterQuota: "after_quota", accounts.Alone: "always", accounts.BeforeBill: "before_bill",
}

type topUpOrder struct {
	AccountPath
	Body NewTopUp
}

type creditCalls struct {
	Part
	reader *quota.Reader
}

func (p Part) mountCredits(a huma.API) {
	calls, tags := creditCalls{Part: p}, []string{"accounts"}
	if p.Registry != nil {
		calls.reader = quota.NewReader(p.Registry.Mirror, p.Bus)
	}
	registerStore(a, huma.Operation{
		OperationID: "add-credits", Method: http.MethodPost, Path: "/v1/accounts/{id}/credits", Tags: tags, MaxBodyBytes: 4 << 10,
		Summary: "Add prepaid credits", Description: "The same top-up again gives 200, and another with its id 409.",
	}, calls.add)
	huma.Register(a, huma.Operation{
		OperationID: "get-credits", Method: http.MethodGet, Path: "/v1/accounts/{id}/credits", Tags: tags,
		Summary: "Show an account's balances and top-ups", Description: "It reads the live counters that refuse requests.",
	}, calls.get)
}

func (c creditCalls) add(ctx context.Context, in *topUpOrder) (*stored[TopUp], error) {
	up, created, err := c.Registry.AddCredits(ctx, in.ID, accounts.TopUp{ID: in.Body.ID, Meter: in.Body.Meter, Amount: int64(in.Body.Amount)})
	return store(topUpOf(up), created), api.RegistryError(err)
}

func (c creditCalls) get(ctx context.Context, in *AccountPath) (*api.Reply[Credits], error) {
	a, err := c.Registry.GetAccount(ctx, in.ID)
	if err != nil {
		return nil, api.RegistryError(err)
	}
	standings, err := c.reader.Credits(ctx, a, time.Now())
	if err != nil {
		return nil, huma.Error503ServiceUnavailable("the live counters cannot be read: try again", err)
	}
	credits := Credits{Account: a.ID, Balances: []Balance{}, TopUps: []TopUp{}}
	for _, s := range standings {
		credits.Balances = append(credits.Balances,
			Balance{s.Credit.Meter, s.Max.String(), s.Used.String(), s.Max.Sub(s.Used).String(), spendings[s.Credit.Spending]})
	}
	for _, up := range a.TopUps {
		credits.TopUps = append(credits.TopUps, topUpOf(up))
	}
	return api.ReplyWith(credits), nil
}

func topUpOf(up accounts.TopUp) TopUp {
	return TopUp{up.ID, up.Meter, strconv.FormatInt(up.Amount, 10), up.At}
}
