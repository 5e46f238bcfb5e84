package ingestapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
)

// Terms are what an account is sold, from a time on.
type Terms struct {
	Since     time.Time         `json:"since"`
	Plan      string            `json:"plan"`
	Timezone  string            `json:"timezone"`
	Anchor    string            `json:"anchor,omitempty" doc:"Absent when periods start on the 1st."`
	Overrides map[string]string `json:"overrides"`
}

// An Account is an account with its latest terms.
type Account struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	Terms
	History []Terms `json:"history,omitempty" doc:"Every version, oldest first. Only a get of one account has it."`
}

// An AccountPage is part of the list of accounts.
type AccountPage struct {
	Accounts []Account `json:"accounts" nullable:"false"`
	Next     string    `json:"next,omitempty" doc:"Absent on the last page."`
}

// An AccountPatch changes the fields that it has.
type AccountPatch struct {
	Plan      string               `json:"plan,omitempty" minLength:"1" doc:"A new account needs one, unless the policy has only one."`
	Timezone  string               `json:"timezone,omitempty" minLength:"1" example:"Europe/Paris" doc:"An IANA name. At first UTC."`
	Anchor    string               `json:"anchor,omitempty" minLength:"1" example:"2026-01-31" doc:"Periods start on this date's day of the month. At first the 1st."`
	Overrides map[string]*Override `json:"overrides,omitempty" doc:"Numbers for limits, by name. Null removes one; those left out stay."`
}

// An Override is a whole number, given as a JSON number or a decimal string.
type Override int64

// Schema implements huma.SchemaProvider.
func (Override) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "A whole number, as a number or a decimal string, or null."}
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Override) UnmarshalJSON(text []byte) error {
	var number json.Number
	if json.Unmarshal(text, &number) == nil && len(number) <= 32 {
		if d, err := decimal.NewFromString(number.String()); err == nil && d.Exponent() >= -32 && d.Exponent() <= 32 && d.IsInteger() && d.BigInt().IsInt64() {
			*o = Override(d.IntPart())
			return nil
		}
	}
	return errors.New("an override is a whole number, or null to remove it")
}

func (p AccountPatch) of(id string) accounts.Patch {
	patch := accounts.Patch{ID: id, Plan: p.Plan, Timezone: p.Timezone, Anchor: p.Anchor, Overrides: map[string]*int64{}}
	for name, n := range p.Overrides {
		patch.Overrides[name] = (*int64)(n)
	}
	return patch
}

// AccountPath names an account in a URL.
type AccountPath struct {
	ID string `path:"id"`
}

type accountUpdate struct {
	AccountPath
	Body AccountPatch
}

func (p Part) mountAccounts(a huma.API) {
	tags := []string{"accounts"}
	registerStore(a, huma.Operation{
		OperationID: "put-account", Method: http.MethodPut, Path: "/v1/accounts/{id}", Tags: tags, MaxBodyBytes: 64 << 10,
		Summary: "Create or change an account", Description: "Omitted fields keep their values. A new zone or anchor starts with the next period.",
	}, p.putAccount)
	huma.Register(a, huma.Operation{
		OperationID: "get-account", Method: http.MethodGet, Path: "/v1/accounts/{id}", Tags: tags, Summary: "Get an account and its history",
	}, p.getAccount)
	huma.Register(a, huma.Operation{
		OperationID: "list-accounts", Method: http.MethodGet, Path: "/v1/accounts", Tags: tags, Summary: "List accounts in order of id",
	}, p.listAccounts)
}

func (p Part) putAccount(ctx context.Context, in *accountUpdate) (*stored[Account], error) {
	a, created, err := p.Registry.PutAccount(ctx, in.Body.of(in.ID))
	if err != nil {
		return nil, api.RegistryError(err)
	}
	return store(accountOf(a), created), nil
}

func (p Part) getAccount(ctx context.Context, in *AccountPath) (*api.Reply[Account], error) {
	a, err := p.Registry.GetAccount(ctx, in.ID)
	if err != nil {
		return nil, api.RegistryError(err)
	}
	account := accountOf(a)
	for _, v := range a.History {
		account.History = append(account.History, termsOf(v))
	}
	return api.ReplyWith(account), nil
}

func (p Part) listAccounts(ctx context.Context, in *Paging) (*api.Reply[AccountPage], error) {
	list, more, err := p.Registry.ListAccounts(ctx, in.After, in.Limit)
	page := AccountPage{Accounts: []Account{}}
	for _, a := range list {
		page.Accounts = append(page.Accounts, accountOf(a))
	}
	if more {
		page.Next = list[len(list)-1].ID
	}
	return api.ReplyWith(page), api.RegistryError(err)
}

func accountOf(a *accounts.Account) Account {
	return Account{ID: a.ID, Created: a.History[0].Since, Terms: termsOf(a.History[len(a.History)-1])}
}

func termsOf(v accounts.Version) Terms {
	t := Terms{Since: v.Since, Plan: v.Plan, Timezone: v.Timezone, Anchor: v.Anchor, Overrides: map[string]string{}}
	for name, n := range v.Overrides {
		t.Overrides[name] = strconv.FormatInt(n, 10)
	}
	return t
}
