package cli

import (
	"net/http"
	"net/url"

	"github.com/weirmeter/weir/internal/api/ingestapi"
)

type creditsCommand struct {
	Show creditsShow `cmd:"" default:"withargs" help:"Show an account's balances. The word show may be left out."`
	Add  creditsAdd  `cmd:"" help:"Top an account up."`
}

func creditsPath(account string) string {
	return "/v1/accounts/" + url.PathEscape(account) + "/credits"
}

type creditsShow struct {
	Account string `arg:"" help:"The account's id."`
	TopUps  bool   `env:"-" help:"List the top-ups instead."`
	output
	client
}

func (s *creditsShow) Run(c *console) error {
	var credits ingestapi.Credits
	if err := s.call(http.MethodGet, creditsPath(s.Account), nil, nil, &credits); err != nil {
		return err
	}
	if s.TopUps {
		return s.print(c, credits, topUpRows(credits.TopUps...))
	}
	rows := [][]string{{"meter", "added", "used", "balance", "spent"}}
	for _, b := range credits.Balances {
		rows = append(rows, []string{b.Meter, b.Added, b.Used, b.Balance, b.Spent})
	}
	return s.print(c, credits, rows)
}

type creditsAdd struct {
	Account string `arg:"" help:"The account's id."`
	Amount  int64  `arg:"" help:"How many of the meter's units to add."`
	ID      string `name:"id" required:"" env:"-" placeholder:"ID" help:"Your name for the top-up, such as the payment's id. The same one again adds nothing."`
	Meter   string `default:"cu" env:"-" help:"What the credits pay for."`
	output
	client
}

func (a *creditsAdd) Run(c *console) error {
	var up ingestapi.TopUp
	order := ingestapi.NewTopUp{ID: a.ID, Meter: a.Meter, Amount: ingestapi.TopUpAmount(a.Amount)}
	if err := a.call(http.MethodPost, creditsPath(a.Account), nil, order, &up); err != nil {
		return err
	}
	return a.print(c, up, topUpRows(up))
}

func topUpRows(ups ...ingestapi.TopUp) [][]string {
	rows := [][]string{{"id", "meter", "amount", "time"}}
	for _, up := range ups {
		rows = append(rows, []string{up.ID, up.Meter, up.Amount, stamp(up.Time)})
	}
	return rows
}
