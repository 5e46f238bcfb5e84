package cli

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/weirmeter/weir/internal/api/queryapi"
)

type requestsCommand struct {
	ID        string `arg:"" optional:"" help:"A request's id, from its Weir-Request-Id header."`
	Account   string `help:"Only this account."`
	Key       string `placeholder:"ID" help:"Only the key with this id."`
	Route     string `placeholder:"PATTERN" help:"Only this route, as the policy has it."`
	Status    string `help:"Only this status."`
	Outcome   string `help:"admitted, refused (by a limit), rejected (for another cause) or continued (a socket's late cost)."`
	RefusedBy string `placeholder:"LIMIT" help:"Only those that this limit refused, or as a shadow would have."`
	span
	Limit int    `default:"20" help:"The most requests to show, up to 1000."`
	After string `placeholder:"CURSOR" help:"Go on from an earlier page."`
	output
	client
}

func (r *requestsCommand) Run(c *console) error {
	query := params("id", r.ID, "account", r.Account, "key", r.Key, "route", r.Route, "status", r.Status, "outcome", r.Outcome,
		"refused_by", r.RefusedBy, "from", r.From, "to", r.To, "tz", r.TZ, "limit", strconv.Itoa(r.Limit), "after", r.After)
	var page queryapi.RequestPage
	if err := r.call(http.MethodGet, "/v1/requests", query, nil, &page); err != nil {
		return err
	}
	if r.ID != "" && len(page.Requests) == 0 {
		return errors.New("the ledger has no request with that id. It takes about a second to arrive, " +
			"and one that was turned away for guessing keys or for a full spool is not recorded")
	}
	rows := [][]string{{"time", "id", "account", "key", "method", "route", "status", "why"}}
	for _, q := range page.Requests {
		rows = append(rows, []string{stamp(q.Time), q.ID, q.Account, q.Key, q.Method, q.Route, strconv.Itoa(q.Status), q.Why})
	}
	if r.ID != "" && r.Format == "table" {
		for i, name := range rows[0] {
			if value := rows[1][i]; value != "" {
				c.sayf("%-8s %s", name, value)
			}
		}
		return nil
	}
	if page.Next != "" {
		defer c.notef("There are more: add --after %s", page.Next)
	}
	return r.print(c, page, rows)
}
