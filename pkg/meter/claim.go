package meter

// A CounterID names one limit's counter for one subject, on every edge. It must be a well-mixed keyed hash.
type CounterID uint64

// A Claim is what one request asks of one limit, and the answer.
type Claim struct {
	Limit   *Limit
	Counter CounterID
	// Handle is optional. It must always come with the same Counter.
	Handle *Handle
	// Cost is from 0 to MaxAmount. A cost of 0 passes any limit that is not charged Afterwards.
	Cost int64
	// Calendar sets a quota's periods.
	Calendar *Calendar

	// Refused says that this limit has no room. For a shadow limit it does not affect the verdict.
	Refused bool
	// Used and Remaining are as they stand after the decision.
	Used, Remaining int64
	// Reset is when Remaining next rises or, if Refused, when the request would pass. Where that depends on requests
	// in flight, it is a second away.
	Reset Time

	counter        *counter // valid only while it or its shard is locked
	holds          bool     // the counter's lock
	charged, inRun bool
	at             Time // of the charge
	term           Time // of the lease that was spent, if any
}

// A Verdict is the outcome of a request's claims, taken together.
type Verdict uint8

const (
	// Admitted means that every claim was charged, but for shadow limits with no room.
	Admitted Verdict = iota
	// Refused means that some limit has no room. Nothing was charged.
	Refused
	// Pending means that a strict limit needs a lease: call [Edge.Await]. Nothing was charged.
	Pending
	// Unavailable means that a strict limit has no lease and cannot get one. Nothing was charged.
	Unavailable
)

// A Decision is a verdict and the instant for which it holds. That instant is the one to record: it can be slightly
// after the caller's clock, since a counter's time never runs back.
type Decision struct {
	Verdict Verdict
	At      Time
}
