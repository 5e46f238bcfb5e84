package ingest

import (
	"context"
	"time"

	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/bus"
)

// depthTimeout keeps a stalled NATS from costing a scrape its other figures.
const depthTimeout = 2 * time.Second

func (in *Ingest) measure(sample api.Sample) {
	sample("ingest_nats_connected", "1 while ingest is connected to NATS.", api.Bit(in.Bus.Connected()))
	r := in.reconciler.Stats()
	sample("ingest_reconciler_active", "1 while this process is the reconciler, and 0 while it stands by.", api.Bit(r.Active))
	sample("ingest_reconciler_edges", "Edges that the reconciler knows.", float64(r.Edges))
	sample("ingest_reconciler_counters", "Live counters in the reconciler.", float64(r.Counters))
	in.measureWriter(sample)

	ctx, cancel := context.WithTimeout(context.Background(), depthTimeout)
	defer cancel()
	log, logErr := in.Bus.LogDepth(ctx)
	if logErr == nil {
		measureDepth(sample, "log", log)
	}
	outside, outsideErr := in.Bus.OutsideDepth(ctx)
	if outsideErr == nil {
		measureDepth(sample, "outside", outside)
	}
	sample("ingest_jetstream_up", "1 if JetStream gave the streams' figures for this scrape.", api.Bit(logErr == nil && outsideErr == nil))
}

// measureWriter reports zeros until the writer starts, so that Prometheus sees each total's first rise.
func (in *Ingest) measureWriter(sample api.Sample) {
	var written, kept, repeats, setAside uint64
	if w := in.writer.Load(); w != nil {
		s, outside := w.Stats(), in.intake.Stats()
		written, kept, repeats, setAside = s.Events, outside.Kept, outside.Repeats, s.SetAside+outside.SetAside
	}
	sample("ingest_written_events_total", "Events written to the ledger, repeats included.", float64(written))
	sample("ingest_outside_events_total", "Outside events that were kept.", float64(kept))
	sample("ingest_outside_repeats_total", "Outside events that had the source and id of an earlier one.", float64(repeats))
	sample("ingest_unreadable_messages_total", "Messages that could not be read, and were set aside.", float64(setAside))
}

func measureDepth(sample api.Sample, stream string, d bus.Depth) {
	name := "ingest_" + stream
	sample(name+"_lag_messages", "Messages of the stream that the ledger lacks.", float64(d.Waiting))
	sample(name+"_lag_seconds", "Age of the oldest message that the ledger lacks.", d.Age.Seconds())
	sample(name+"_bytes", "Size of the stream.", float64(d.Bytes))
	sample(name+"_max_bytes", "Size at which the stream refuses messages.", float64(d.MaxBytes))
}
