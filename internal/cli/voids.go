package cli

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/eventfile"
)

type voidCommand struct {
	Reason  string `required:"" help:"Why, for the trail."`
	Source  string `help:"With --id, the outside event to cancel."`
	ID      string `name:"id" help:"The event's id."`
	Account string `help:"With --from and --to, whose usage to cancel."`
	From    string `placeholder:"TIME" help:"An RFC 3339 time, or a date with --tz."`
	To      string `placeholder:"TIME" help:"Excluded."`
	Type    string `help:"Only events of this type. The edge's own have the type request."`
	VoidID  string `name:"void-id" help:"A void is applied once for each id (default: a hash of the other flags)."`
	zoning
	client
}

func (v *voidCommand) Run(c *console) error {
	zone, err := v.zone()
	if err != nil {
		return err
	}
	asked := ingestapi.NewVoid{Source: v.Source, ID: v.ID, Account: v.Account, Type: v.Type, Reason: v.Reason, VoidID: v.VoidID}
	for into, text := range map[*time.Time]string{&asked.From: v.From, &asked.To: v.To} {
		if text == "" {
			continue
		}
		if *into, err = eventfile.Time(text, zone); err != nil {
			return err
		}
	}
	var made ingestapi.Void
	if err := v.call(http.MethodPost, "/v1/voids", nil, asked, &made); err != nil {
		return err
	}
	if made.Pending {
		c.sayf("The void %s is accepted. `weir voids` lists it once it is applied.", made.VoidID)
	} else {
		c.sayf("The void %s, made at %s, cancelled %s.", made.VoidID, stamp(made.Made), counted(int(made.Events), "event"))
	}
	return nil
}

type voidsCommand struct {
	Account string `help:"Only this account's."`
	output
	client
}

func (v *voidsCommand) Run(c *console) error {
	trail, err := listAll(&v.client, "/v1/voids", params("account", v.Account), func(p ingestapi.VoidPage) ([]ingestapi.Void, string) { return p.Voids, p.Next })
	if err != nil {
		return err
	}
	rows := [][]string{{"void", "made", "account", "covers", "type", "events", "reason"}}
	for _, made := range trail {
		covers := stamp(made.From) + " to " + stamp(made.To)
		if made.Source != "" {
			covers = fmt.Sprintf("event %s of %s", made.ID, made.Source)
		}
		rows = append(rows, []string{made.VoidID, stamp(made.Made), made.Account, covers, made.Type, strconv.FormatUint(made.Events, 10), made.Reason})
	}
	return v.print(c, trail, rows)
}
