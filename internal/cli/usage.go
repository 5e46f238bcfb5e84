package cli

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/api/queryapi"
)

type usageCommand struct {
	Meter   string   `default:"requests" help:"requests (admitted), refused, cu (billed) or shadowed."`
	Account string   `help:"Only this account."`
	From    string   `placeholder:"TIME" help:"A date or an RFC 3339 time (default: the start of the billing period)."`
	To      string   `placeholder:"TIME" help:"Excluded (default: the end of the current billing period)."`
	Window  string   `help:"minute, hour, day or month (default: one row for each group)."`
	TZ      string   `name:"tz" placeholder:"ZONE" help:"The IANA zone of dates and windows (default: the account's, else UTC)."`
	GroupBy []string `placeholder:"DIMENSION" help:"Any of account, key, plan, route, method, call, status and limit."`
	Filter  []string `sep:"none" placeholder:"DIMENSION:VALUE" help:"Only events with this value, as status:200. May be repeated."`
	output
	client
}

func (u *usageCommand) Run(c *console) error {
	query := params("meter", u.Meter, "account", u.Account, "from", u.From, "to", u.To, "window", u.Window, "tz", u.TZ)
	dimensions := strings.Fields(strings.Join(u.GroupBy, " "))
	query["group_by"], query["filter"] = dimensions, u.Filter
	var usage queryapi.Usage
	if err := u.call(http.MethodGet, "/v1/usage", query, nil, &usage); err != nil {
		return err
	}
	rows := [][]string{slices.Concat([]string{"start", "end"}, dimensions, []string{u.Meter})}
	for _, r := range usage.Rows {
		row := []string{stamp(r.Start), stamp(r.End)}
		for _, dimension := range dimensions {
			row = append(row, r.Group[dimension])
		}
		rows = append(rows, append(row, r.Value))
	}
	return u.print(c, usage, rows)
}
