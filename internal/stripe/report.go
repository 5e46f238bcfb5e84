package stripe

import "time"

// mostListed bounds each list of a report.
const mostListed = 1000

// The causes of a PushFinding.
const (
	TooOld     = "too_old"
	NoCustomer = "no_customer"
	Fraction   = "fraction"
	Refused    = "refused"
	Uncertain  = "uncertain"
	Surplus    = "surplus"
)

// A PushReport says what a push did or, in a dry run, would do.
type PushReport struct {
	DryRun   bool          `json:"dry_run"`
	Sent     int           `json:"sent" doc:"Meter events."`
	Unsent   int           `json:"unsent" doc:"Findings: usage that Stripe lacks."`
	Events   []PushedEvent `json:"events" nullable:"false" doc:"The first 1,000."`
	Findings []PushFinding `json:"findings" nullable:"false" doc:"The first 1,000."`
	More     bool          `json:"more" doc:"The push ran out of time: call again to go on."`
}

// A PushedEvent is one meter event.
type PushedEvent struct {
	Account    string    `json:"account"`
	Customer   string    `json:"customer"`
	EventName  string    `json:"event_name"`
	Timestamp  time.Time `json:"timestamp"`
	Value      string    `json:"value"`
	Identifier string    `json:"identifier"`
}

// A PushFinding is usage that Stripe lacks, or has and the ledger lacks. Every push reports it until it is mended.
type PushFinding struct {
	Cause    string    `json:"cause" enum:"too_old,no_customer,fraction,refused,uncertain,surplus"`
	Account  string    `json:"account"`
	Meter    string    `json:"meter"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Quantity string    `json:"quantity" doc:"Negative where Stripe has too much."`
	Detail   string    `json:"detail"`
}
