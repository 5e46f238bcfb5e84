package enforcer

// Stats is a snapshot of an enforcer. Totals run from its start.
type Stats struct {
	// Admitted, Refused and Rejected total the decisions: let through, over a limit, and turned away for another cause.
	Admitted, Refused, Rejected uint64
	// Unavailable totals the rejections with 503: an outage or a full spool.
	Unavailable uint64
	// Shadowed totals the requests that a shadow limit would have refused.
	Shadowed uint64
	// Waits totals the decisions that waited for a lease.
	Waits uint64
	// BadCosts totals the Weir-Cost values that could not be read.
	BadCosts uint64

	// InFlight is the number of admitted requests that have not ended.
	InFlight int
	// Counters is the number of live counters.
	Counters int
	// Outage says that NATS or the reconciler is away.
	Outage bool

	// SpoolBytes is the size of the events that NATS has not yet acknowledged.
	SpoolBytes int64
	// SpoolFull says that requests get 503 until the spool drains.
	SpoolFull bool
	// LostEvents totals the events that could not be kept.
	LostEvents uint64
}
