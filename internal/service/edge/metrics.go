package edge

import "github.com/weirmeter/weir/internal/api"

func (e *Edge) measure(sample api.Sample) {
	enf := e.enforcer.Load()
	if enf == nil {
		return
	}
	s := enf.Stats()
	sample("enforcer_admitted_total", "Requests let through.", float64(s.Admitted))
	sample("enforcer_refused_total", "Requests that were over a limit.", float64(s.Refused))
	sample("enforcer_rejected_total", "Requests turned away for another cause, such as a bad key.", float64(s.Rejected))
	sample("enforcer_unavailable_total", "Rejections with 503: an outage or a full spool.", float64(s.Unavailable))
	sample("enforcer_shadowed_total", "Requests that a shadow limit would have refused.", float64(s.Shadowed))
	sample("enforcer_lease_waits_total", "Decisions that waited for a lease.", float64(s.Waits))
	sample("enforcer_bad_costs_total", "Weir-Cost values that could not be read.", float64(s.BadCosts))
	sample("enforcer_lost_events_total", "Events that could not be kept.", float64(s.LostEvents))
	sample("enforcer_in_flight", "Admitted requests that have not ended.", float64(s.InFlight))
	sample("enforcer_counters", "Live counters.", float64(s.Counters))
	sample("enforcer_outage", "1 while NATS or the reconciler is away.", api.Bit(s.Outage))
	sample("enforcer_spool_bytes", "Size of the events that NATS has not yet acknowledged.", float64(s.SpoolBytes))
	sample("enforcer_spool_max_bytes", "Size at which the spool is full.", float64(s.MaxSpoolBytes))
	sample("enforcer_spool_full", "1 while requests get 503 because the spool is full.", api.Bit(s.SpoolFull))
}
