package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmeter/weir/pkg/events"
)

// A Report compares what a policy would have done with what happened.
type Report struct {
	From       time.Time `json:"from"`
	To         time.Time `json:"to"`
	WarmedFrom time.Time `json:"warmed_from" doc:"Where reading began, so that counters hold the use from before the range."`
	Counts
	Accounts []*Outcome `json:"accounts" nullable:"false" doc:"Those with any refusal, the most newly refused first."`
	Bills    []Bill     `json:"bills" nullable:"false" doc:"Those that change, by currency, the largest change first."`
	Totals   []Bill     `json:"bill_totals" nullable:"false" doc:"Of all accounts, for each currency."`
	Caveats  []string   `json:"caveats" nullable:"false" doc:"What this replay could not know."`
}

// Counts are numbers of requests.
type Counts struct {
	Requests      int64 `json:"requests,string" doc:"Admitted or refused. Rejected requests are not replayed."`
	Refused       int64 `json:"refused,string" doc:"Really refused."`
	WouldRefuse   int64 `json:"would_refuse,string" doc:"Refused by the proposed policy."`
	NewlyRefused  int64 `json:"newly_refused,string" doc:"Really admitted, and refused by the proposed policy."`
	NewlyAdmitted int64 `json:"newly_admitted,string" doc:"Really refused, and admitted by the proposed policy."`
}

// An Outcome is one account's part of a Report.
type Outcome struct {
	Account string `json:"account" doc:"Empty for requests with no key."`
	Counts
	FirstNewlyRefused time.Time  `json:"first_newly_refused,omitzero" required:"false"`
	Limits            []Refusals `json:"limits" nullable:"false" doc:"In order of name."`
}

// Refusals are one limit's. Of several limits that refuse a request, the one with the longest wait counts it.
type Refusals struct {
	Name        string `json:"name"`
	Refused     int64  `json:"refused,string"`
	WouldRefuse int64  `json:"would_refuse,string"`
	WouldShadow int64  `json:"would_shadow,string" doc:"What it would mark, as a shadow limit of the proposed policy."`
}

type tally struct {
	total    Counts
	accounts map[string]*Outcome
}

func (t *tally) add(recorded, replayed *events.Event) {
	a := t.accounts[recorded.Account]
	if a == nil {
		a = &Outcome{Account: recorded.Account}
		t.accounts[a.Account] = a
	}
	was, would := recorded.Outcome == events.Refused, replayed.Outcome == events.Refused
	t.total.add(was, would)
	a.add(was, would)
	if was {
		a.limit(recorded.Limit).Refused++
	}
	if would {
		a.limit(replayed.Limit).WouldRefuse++
	}
	if would && !was && a.NewlyRefused == 1 {
		a.FirstNewlyRefused = time.Unix(0, recorded.Time).UTC()
	}
	for _, name := range replayed.Shadow {
		a.limit(name).WouldShadow++
	}
}

func (c *Counts) add(was, would bool) {
	c.Requests++
	switch {
	case was && would:
		c.Refused++
		c.WouldRefuse++
	case was:
		c.Refused++
		c.NewlyAdmitted++
	case would:
		c.WouldRefuse++
		c.NewlyRefused++
	}
}

func (a *Outcome) limit(name string) *Refusals {
	i, found := slices.BinarySearchFunc(a.Limits, name, func(l Refusals, name string) int { return cmp.Compare(l.Name, name) })
	if !found {
		a.Limits = slices.Insert(a.Limits, i, Refusals{Name: name})
	}
	return &a.Limits[i]
}

func (t *tally) report() *Report {
	report := &Report{Counts: t.total, Accounts: []*Outcome{}}
	for _, a := range t.accounts {
		if len(a.Limits) > 0 {
			report.Accounts = append(report.Accounts, a)
		}
	}
	slices.SortFunc(report.Accounts, func(a, b *Outcome) int {
		return cmp.Or(cmp.Compare(b.NewlyRefused, a.NewlyRefused), cmp.Compare(b.WouldRefuse, a.WouldRefuse), cmp.Compare(a.Account, b.Account))
	})
	return report
}
