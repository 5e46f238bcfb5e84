// Package billing turns usage into statements: it divides an account's time into periods, prices each under the terms
// then in force, and closes it for good. Late events and voids become adjustments on a later statement.
//
// [Price] and [Rate] are pure. [Books] reads the ledger, and a [Closer] stores statements.
package billing

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/shopspring/decimal"
)

// The statuses of a statement.
const (
	Open   = "open"
	Closed = "closed"
)

// The kinds of line.
const (
	Base       = "base"
	Usage      = "usage"
	Adjustment = "adjustment"
	// Unpriced is usage of an account that has no plan. It is billed once the account is registered.
	Unpriced = "unpriced"
	// Prepaid is usage that credits paid for, of a meter that has no charge.
	Prepaid = "prepaid"
)

// A Statement is what one account owes for one period. Quantities and money are exact decimals.
type Statement struct {
	Account  string            `json:"account"`
	Period   string            `json:"period" doc:"The month it starts in, as 2026-06. A second period that starts in one month is 2026-06.2."`
	Status   string            `json:"status" enum:"open,closed" doc:"An open statement is a preview. A closed one never changes."`
	Start    time.Time         `json:"start"`
	End      time.Time         `json:"end"`
	ClosedAt time.Time         `json:"closed_at,omitzero"`
	Currency string            `json:"currency" doc:"That of the period's last price. Empty if nothing is priced."`
	Lines    []Line            `json:"lines" nullable:"false"`
	Total    string            `json:"total" doc:"The sum of the lines in currency."`
	Others   map[string]string `json:"other_totals,omitempty" doc:"What is owed besides in other currencies, after a change of currency."`
}

// A Line is one amount of a statement.
type Line struct {
	Kind        string    `json:"kind" enum:"base,usage,adjustment,unpriced,prepaid"`
	Description string    `json:"description"`
	Period      string    `json:"period" doc:"The statement's, or the one that an adjustment corrects."`
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`
	Plan        string    `json:"plan,omitempty"`
	Meter       string    `json:"meter,omitempty"`
	Quantity    string    `json:"quantity,omitempty"`
	Prepaid     string    `json:"prepaid,omitempty" doc:"The part of quantity that credits paid for. The tiers price the rest."`
	Included    string    `json:"included,omitempty"`
	Share       string    `json:"share,omitempty" doc:"The part of a whole period that the line covers, if not all."`
	Tiers       []Step    `json:"tiers,omitempty"`
	Query       string    `json:"query,omitempty" doc:"The API call that gives quantity."`
	Billed      string    `json:"billed,omitempty" doc:"Of an adjustment: what its period had been billed."`
	Recomputed  []Line    `json:"recomputed,omitempty" doc:"Of an adjustment: its period's lines as they are now."`
	Currency    string    `json:"currency,omitempty"`
	Amount      string    `json:"amount"`
}

// A Step is the part of a line's quantity that one tier, package or unit price covers.
type Step struct {
	UpTo     string `json:"up_to,omitempty"`
	Quantity string `json:"quantity" doc:"Units or, with size, packages."`
	Size     string `json:"size,omitempty"`
	Unit     string `json:"unit"`
	Flat     string `json:"flat,omitempty"`
	Amount   string `json:"amount" doc:"Not rounded."`
}

// Totals are amounts by currency.
type Totals map[string]decimal.Decimal

// Charges sums the period's own lines, without adjustments for earlier periods.
func (s *Statement) Charges() Totals {
	return Sum(s.Lines, func(l Line) bool { return l.Kind != Adjustment })
}

// Sum adds up the lines that keep accepts, or all if it is nil.
func Sum(lines []Line, keep func(Line) bool) Totals {
	totals := Totals{}
	for _, l := range lines {
		if l.Currency != "" && (keep == nil || keep(l)) {
			totals[l.Currency] = totals[l.Currency].Add(decimal.RequireFromString(l.Amount))
		}
	}
	return totals
}

// money writes a sum of rounded amounts, which has kept their number of decimal places.
func money(sum decimal.Decimal) string { return sum.StringFixed(max(0, -sum.Exponent())) }

// total fills in what follows from the lines.
func (s *Statement) total() {
	s.Total = "0"
	if s.Currency == "" && len(s.Lines) > 0 {
		s.Currency = s.Lines[len(s.Lines)-1].Currency
	}
	for currency, sum := range Sum(s.Lines, nil) {
		switch {
		case currency == s.Currency:
			s.Total = money(sum)
		case s.Others == nil:
			s.Others = map[string]string{currency: money(sum)}
		default:
			s.Others[currency] = money(sum)
		}
	}
}

const recordVersion = 1

// A record is a statement as it is stored.
type record struct {
	Version int `json:"version"`
	Statement
	// Settled holds, for this period and those it could adjust, the fingerprint of the usage that is billed so far.
	Settled map[string]uint64 `json:"settled"`

	// fromEvents says that the account was not registered. planned says that it had a plan, and used that a line has a
	// quantity.
	fromEvents, planned, used bool
}

func decodeRecord(body string) (*record, error) {
	r := new(record)
	err := json.Unmarshal([]byte(body), r)
	if r.Version != recordVersion {
		return nil, fmt.Errorf("a stored statement has version %d, and this release reads version %d", r.Version, recordVersion)
	}
	return r, err
}
