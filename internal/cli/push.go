package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/weirmeter/weir/internal/stripe"
)

type pushCommand struct {
	Stripe pushStripe `cmd:"" help:"Send Stripe the usage that it lacks."`
}

type pushStripe struct {
	DryRun bool `help:"List what would be sent, and send nothing."`
	output
	client
}

func (p *pushStripe) Run(c *console) error {
	var report stripe.PushReport
	for {
		earlier := report
		report = stripe.PushReport{}
		if err := p.call(http.MethodPost, "/v1/push/stripe", params("dry_run", strconv.FormatBool(p.DryRun)), nil, &report); err != nil {
			return err
		}
		stuck := report.Sent == 0 || p.DryRun
		report.Sent, report.Events = earlier.Sent+report.Sent, append(report.Events, earlier.Events...)
		if !report.More || stuck {
			break
		}
		c.notef("Sent %s so far.", counted(report.Sent, "meter event"))
	}
	rows := [][]string{{"account", "customer", "event_name", "timestamp", "value"}}
	for _, e := range report.Events {
		rows = append(rows, []string{e.Account, e.Customer, e.EventName, stamp(e.Timestamp), e.Value})
	}
	if p.Format != "table" || p.DryRun && report.Sent > 0 {
		if err := p.print(c, report, rows); err != nil {
			return err
		}
	}
	verb := "Sent"
	if p.DryRun {
		verb = "Would send"
	}
	c.notef("%s %s.", verb, counted(report.Sent, "meter event"))
	for _, f := range report.Findings {
		c.notef("Not sent: %s %s of %s, %s to %s: %s", f.Quantity, f.Meter, f.Account, stamp(f.Start), stamp(f.End), f.Detail)
	}
	switch {
	case report.More:
		return errors.New("the push ran out of time before it had seen every account")
	case report.Unsent > 0:
		return fmt.Errorf("the ledger and Stripe differ (%s)", counted(report.Unsent, "finding"))
	}
	return nil
}
