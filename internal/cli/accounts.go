package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/table"
)

type accountsCommand struct {
	Create   accountsCreate   `cmd:"" help:"Create an account."`
	List     accountsList     `cmd:"" help:"List the accounts."`
	Show     accountsShow     `cmd:"" help:"Show an account's terms over time."`
	Set      accountsSet      `cmd:"" help:"Change an account's plan, zone or anchor."`
	Override accountsOverride `cmd:"" help:"Give an account its own numbers for limits."`
	Import   accountsImport   `cmd:"" help:"Create or change accounts from a CSV file."`
}

// oneAccount is what the commands about one account share.
type oneAccount struct {
	ID string `arg:"" name:"account" help:"The account's id."`
	output
	client
}

func (a *oneAccount) ask(method string, body any) (account ingestapi.Account, err error) {
	if err := accounts.CheckID(a.ID); err != nil {
		return account, err
	}
	err = a.call(method, "/v1/accounts/"+url.PathEscape(a.ID), nil, body, &account)
	return account, err
}

func (a *oneAccount) put(c *console, patch ingestapi.AccountPatch) error {
	account, err := a.ask(http.MethodPut, patch)
	if err != nil {
		return err
	}
	return a.print(c, account, accountRows(account))
}

// change is put for an account that must exist, so that a mistyped id creates nothing.
func (a *oneAccount) change(c *console, patch ingestapi.AccountPatch) error {
	if _, err := a.ask(http.MethodGet, nil); err != nil {
		return err
	}
	return a.put(c, patch)
}

type termFlags struct {
	Plan     string `help:"One of the policy's plans."`
	Timezone string `placeholder:"ZONE" help:"The IANA zone of the account's days and months, such as Europe/Paris."`
	Anchor   string `placeholder:"DATE" help:"A date, such as 2026-01-31, on whose day of the month periods start."`
}

func (t termFlags) patch() ingestapi.AccountPatch {
	return ingestapi.AccountPatch{Plan: t.Plan, Timezone: t.Timezone, Anchor: t.Anchor}
}

type accountsCreate struct {
	termFlags
	oneAccount
}

func (a *accountsCreate) Run(c *console) error {
	_, err := a.ask(http.MethodGet, nil)
	if err == nil {
		return fmt.Errorf("account %q exists: change it with `weir accounts set`", a.ID)
	}
	if problem, ok := errors.AsType[*huma.ErrorModel](err); !ok || problem.Status != http.StatusNotFound {
		return err
	}
	return a.put(c, a.patch())
}

type accountsSet struct {
	termFlags
	oneAccount
}

func (a *accountsSet) Run(c *console) error {
	if a.termFlags == (termFlags{}) {
		return errors.New("give --plan, --timezone or --anchor")
	}
	err := a.change(c, a.patch())
	if err == nil && a.Timezone+a.Anchor != "" {
		c.notef("A new zone or anchor starts with the next period.")
	}
	return err
}

type accountsOverride struct {
	oneAccount
	Limits []string `arg:"" name:"limit=number" help:"As daily=5000. daily=none removes the override."`
}

func (a *accountsOverride) Run(c *console) error {
	overrides := map[string]*ingestapi.Override{}
	if err := readOverrides(overrides, a.Limits); err != nil {
		return err
	}
	return a.change(c, ingestapi.AccountPatch{Overrides: overrides})
}

func readOverrides(into map[string]*ingestapi.Override, pairs []string) error {
	for _, pair := range pairs {
		name, number, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%.40q is not an override such as daily=5000 or daily=none", pair)
		}
		if err := readOverride(into, name, number); err != nil {
			return err
		}
	}
	return nil
}

func readOverride(into map[string]*ingestapi.Override, name, number string) error {
	if _, twice := into[name]; twice {
		return fmt.Errorf("the override of %q is given twice", name)
	}
	if into[name] = nil; strings.EqualFold(number, "none") {
		return nil
	}
	n, err := table.Count(number)
	if err != nil {
		return fmt.Errorf("the override of %q: %w", name, err)
	}
	into[name] = (*ingestapi.Override)(&n)
	return nil
}

type accountsShow struct{ oneAccount }

func (a *accountsShow) Run(c *console) error {
	account, err := a.ask(http.MethodGet, nil)
	if err != nil {
		return err
	}
	var versions []ingestapi.Account
	for _, terms := range account.History {
		versions = append(versions, ingestapi.Account{ID: account.ID, Terms: terms})
	}
	return a.print(c, account, accountRows(versions...))
}

type accountsList struct {
	output
	client
}

func (a *accountsList) Run(c *console) error {
	all, err := listAll(&a.client, "/v1/accounts", params(), func(p ingestapi.AccountPage) ([]ingestapi.Account, string) { return p.Accounts, p.Next })
	if err != nil {
		return err
	}
	return a.print(c, ingestapi.AccountPage{Accounts: all}, accountRows(all...))
}

func accountRows(list ...ingestapi.Account) [][]string {
	rows := [][]string{{"account", "plan", "timezone", "anchor", "overrides", "since"}}
	for _, a := range list {
		var overrides []string
		for _, name := range slices.Sorted(maps.Keys(a.Overrides)) {
			overrides = append(overrides, name+"="+a.Overrides[name])
		}
		rows = append(rows, []string{a.ID, a.Plan, a.Timezone, a.Anchor, strings.Join(overrides, " "), stamp(a.Since)})
	}
	return rows
}
