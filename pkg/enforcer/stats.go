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

	// InFlight is the number of admitted requests that have not yet been recorded.
	InFlight int
	// Counters is the number of live counters.
	Counters int
	// Outage says that NATS or the reconciler is away.
	Outage bool

	// SpoolBytes is the size of the events that NATS has not yet acknowledged, and MaxSpoolBytes its limit.
	SpoolBytes, MaxSpoolBytes int64
	// SpoolFull says that requests get 503 until the spool drains.
	SpoolFull bool
	// LostEvents totals the events that could not be kept.
	LostEvents uint64
}

// Stats returns the current figures. It visits every request in flight, so it suits a scrape and not a handler.
func (e *Enforcer) Stats() Stats {
	t := e.decider.Totals()
	s := Stats{
		Admitted: t.Admitted, Refused: t.Refused, Rejected: t.Rejected, Unavailable: t.Unavailable,
		Shadowed: t.Shadowed, Waits: t.Waits, BadCosts: t.BadCosts,
		InFlight: e.decider.InFlight(), Counters: e.edge.Len(), MaxSpoolBytes: e.maxSpool,
	}
	if e.recorder != nil {
		spool := e.recorder.Stats()
		s.Outage = e.edge.Away() || !e.bus.Connected()
		s.SpoolBytes, s.SpoolFull, s.LostEvents = spool.SpoolBytes, spool.Full, spool.Dropped
	}
	return s
}
