package cli

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/api/queryapi"
)

// A span holds the flags of a range of time.
type span struct {
	From string `placeholder:"TIME" help:"A date or an RFC 3339 time (default: the start of the billing period)."`
	To   string `placeholder:"TIME" help:"Excluded (default: the end of the current billing period)."`
	TZ   string `name:"tz" placeholder:"ZONE" help:"The IANA zone of dates and windows (default: the account's, else UTC)."`
}

type usageCommand struct {
	Meter   string `default:"requests" help:"requests (admitted), refused, cu (billed), or any that weir meters lists."`
	Account string `help:"Only this account."`
	span
	Window  string   `help:"minute, hour, day or month (default: one row for each group)."`
	GroupBy []string `placeholder:"DIMENSION" help:"Any of account, key, plan, route, method, call, status and limit, or the meter's own fields."`
	Filter  []string `sep:"none" placeholder:"DIMENSION:VALUE" help:"Only events with this value, as status:200. May be repeated."`
	Top     string   `placeholder:"N" help:"Only the N groups with the highest values."`
	Limit   string   `placeholder:"N" help:"Print one page of N rows."`
	After   string   `placeholder:"NEXT" help:"Print the page after this."`
	output
	client
}

func (u *usageCommand) Run(c *console) error {
	query := params("meter", u.Meter, "account", u.Account, "from", u.From, "to", u.To, "window", u.Window, "tz", u.TZ,
		"top", u.Top, "limit", u.Limit, "after", u.After)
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
	if usage.Next != "" {
		defer c.notef("There is more: add --after %s", usage.Next)
	}
	return u.print(c, usage, rows)
}

type metersCommand struct {
	output
	client
}

func (m *metersCommand) Run(c *console) error {
	var list queryapi.MeterList
	if err := m.call(http.MethodGet, "/v1/meters", nil, nil, &list); err != nil {
		return err
	}
	rows := [][]string{{"meter", "event", "reads", "dimensions"}}
	for _, info := range list.Meters {
		rows = append(rows, []string{info.Name, info.Event, strings.TrimSpace(info.Aggregate + " " + info.Field), strings.Join(info.Dimensions, " ")})
	}
	err := m.print(c, list, rows)
	for _, u := range list.Unmetered {
		c.notef("No meter reads the type %q. Stored events of it: %s.", u.Type, u.Events)
	}
	return err
}
