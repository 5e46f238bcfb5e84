package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/replay"
	"github.com/weirmeter/weir/pkg/policy"
)

type replayCommand struct {
	Policy string `required:"" placeholder:"FILE" env:"-" help:"The proposed policy. It is not put in force."`
	Bills  bool   `env:"-" help:"Print only the bills that change."`
	span
	output
	client
}

func (r *replayCommand) Run(c *console) error {
	proposed, err := policy.Load(r.Policy)
	if err != nil {
		return err
	}
	report, err := r.follow(c, proposed)
	if err != nil {
		return err
	}
	if r.Bills {
		return r.print(c, report.Bills, billRows(report.Bills))
	}
	rows := [][]string{{"account", "requests", "refused", "would_refuse", "newly_refused", "newly_admitted", "first_newly_refused", "by_limit"}}
	for _, a := range report.Accounts {
		rows = append(rows, []string{
			a.Account, fmt.Sprint(a.Requests), fmt.Sprint(a.Refused), fmt.Sprint(a.WouldRefuse), fmt.Sprint(a.NewlyRefused),
			fmt.Sprint(a.NewlyAdmitted), stamp(a.FirstNewlyRefused), byLimit(a.Limits),
		})
	}
	if r.Format == "json" {
		return r.print(c, report, rows)
	}
	say := c.sayf
	if r.Format == "csv" {
		say = c.notef
	}
	say("From %s to %s: %s, %d refused.\nThis policy would refuse %d: %d newly refused, %d newly admitted.\n",
		stamp(report.From), stamp(report.To), counted(int(report.Requests), "request"), report.Refused,
		report.WouldRefuse, report.NewlyRefused, report.NewlyAdmitted)
	if len(rows) > 1 || r.Format == "csv" {
		err = r.print(c, report, rows)
	}
	if err == nil {
		err = r.printBills(c, report, say)
	}
	if len(report.Caveats) > 0 {
		say("\nWhat the replay cannot know:\n- %s", strings.Join(report.Caveats, "\n- "))
	}
	return err
}

// printBills follows the refusals. A CSV file holds one table, so there it gives only the totals.
func (r *replayCommand) printBills(c *console, report *replay.Report, say func(string, ...any)) error {
	for _, t := range report.Totals {
		say("\nThe bills come to %s %s, and would come to %s.", t.Billed, t.Currency, t.WouldBill)
	}
	if len(report.Bills) == 0 || r.Format == "csv" {
		return nil
	}
	return r.print(c, report, billRows(report.Bills))
}

func billRows(bills []replay.Bill) [][]string {
	rows := [][]string{{"account", "billed", "would_bill", "change", "currency"}}
	for _, b := range bills {
		rows = append(rows, []string{b.Account, b.Billed, b.WouldBill, b.Change, b.Currency})
	}
	return rows
}

// byLimit gives "daily: 0 to 12; pace: 3 to 0, shadow 4".
func byLimit(limits []replay.Refusals) string {
	parts := make([]string, len(limits))
	for i, l := range limits {
		if parts[i] = fmt.Sprintf("%s: %d to %d", l.Name, l.Refused, l.WouldRefuse); l.WouldShadow > 0 {
			parts[i] += fmt.Sprint(", shadow ", l.WouldShadow)
		}
	}
	return strings.Join(parts, "; ")
}

// follow starts the replay and shows its progress until the report comes, however long that takes.
func (r *replayCommand) follow(c *console, proposed *policy.Policy) (*replay.Report, error) {
	answer, err := r.stream(http.MethodPost, "/v1/replay", params("from", r.From, "to", r.To, "tz", r.TZ), proposed.Source)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	bar := c.progressBar(1, "Replaying events", progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	for lines := json.NewDecoder(answer); ; {
		var line queryapi.ReplayLine
		switch err := lines.Decode(&line); {
		case err != nil:
			return nil, fmt.Errorf("the replay ended before its report: %w", err)
		case line.Error != "":
			return nil, errors.New(line.Error)
		case line.Report != nil:
			return line.Report, nil
		case line.Progress != nil:
			bar.ChangeMax64(int64(line.Progress.Total))
			_ = bar.Set64(int64(line.Progress.Done))
		}
	}
}
