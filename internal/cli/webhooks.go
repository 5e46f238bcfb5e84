package cli

import (
	"fmt"
	"net/http"

	"github.com/weirmeter/weir/internal/api/ingestapi"
)

type webhooksCommand struct {
	output
	client
}

func (w *webhooksCommand) Run(c *console) error {
	var all ingestapi.Webhooks
	for more := true; more; more = all.Next != 0 {
		var page ingestapi.Webhooks
		if err := w.call(http.MethodGet, "/v1/webhooks", params("after", fmt.Sprint(all.Next), "limit", "1000"), nil, &page); err != nil {
			return err
		}
		if all.Failed != nil {
			page.Failed = append(all.Failed, page.Failed...)
		}
		all = page
	}
	rows := [][]string{{"id", "type", "time", "attempts", "cause"}}
	for _, f := range all.Failed {
		rows = append(rows, []string{f.ID, f.Type, stamp(f.Time), fmt.Sprint(f.Attempts), f.Cause})
	}
	if w.Format == "table" {
		if c.sayf("%d waiting, %d given up.", all.Waiting, len(all.Failed)); len(all.Failed) == 0 {
			return nil
		}
	}
	return w.print(c, all, rows)
}
