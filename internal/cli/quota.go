package cli

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weirmeter/weir/internal/api/queryapi"
)

type quotaCommand struct {
	Account string `arg:"" optional:"" help:"The account. With none, list every account's quotas that are near their limit."`
	Key     string `placeholder:"ID" help:"Show the account's limits by key only for this key."`
	Above   string `placeholder:"SHARE" help:"With no account: the share of its limit that a quota must have reached (default: 0.8)."`
	Limit   int    `default:"100" help:"With no account: the most quotas to list."`
	output
	client
}

func (q *quotaCommand) Validate() error {
	if q.Account == "" && q.Key != "" {
		return errors.New("--key needs an account")
	}
	if q.Account != "" && q.Above != "" {
		return errors.New("--above lists every account, so give no account with it")
	}
	return nil
}

func (q *quotaCommand) Run(c *console) error {
	if q.Account == "" {
		var near queryapi.NearQuotas
		if err := q.call(http.MethodGet, "/v1/quotas", params("above", q.Above, "limit", strconv.Itoa(q.Limit)), nil, &near); err != nil {
			return err
		}
		if more := near.Total - len(near.Quotas); more > 0 {
			defer c.notef("Raise --limit to see %s.", counted(more, "more quota"))
		}
		return q.print(c, near, standingRows(near.Quotas))
	}
	var quota queryapi.AccountQuota
	if err := q.call(http.MethodGet, "/v1/accounts/"+url.PathEscape(q.Account)+"/quota", params("key", q.Key), nil, &quota); err != nil {
		return err
	}
	if quota.KeysLeftOut > 0 {
		defer c.notef("The account has %s. Name one with --key.", counted(quota.KeysLeftOut, "more key"))
	}
	return q.print(c, quota, standingRows(quota.Limits))
}

func standingRows(standings []queryapi.Standing) [][]string {
	rows := [][]string{{"account", "name", "unit", "per", "by", "key", "limit", "used", "remaining", "reset", "runs_out"}}
	for _, s := range standings {
		rows = append(rows, []string{
			s.Account, s.Name, s.Unit, s.Per, strings.Join(s.By, " "), s.Key, s.Limit, s.Used, s.Remaining, stamp(s.Reset), stamp(s.RunsOut),
		})
	}
	return rows
}
