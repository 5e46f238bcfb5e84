package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

// interrupt ends the only edge with a signal while clients are using it. answered gets the time of each success.
func (d *deployment) interrupt(c *caller, clients int, signal syscall.Signal, answered func(time.Time)) (at time.Time) {
	before := c.used().requests
	wait, _ := d.flood(clients, func(edge *process) bool {
		r, err := c.try(edge, hello)
		if r.admitted() {
			answered(time.Now())
		}
		return err == nil
	})
	expect.Eventually(d.t, "the flood is under way", func() bool { return c.used().requests >= before+500 })
	at = time.Now()
	d.edges[0].stop(signal)
	wait()
	return at
}

func TestAStoppedEdgeLosesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, 1, 1, fleetPolicy)
	edge, c := d.edges[0], d.newCaller("rate", "")
	d.interrupt(c, 8, syscall.SIGTERM, func(time.Time) {})
	d.expectCounters(map[string]*caller{"rate": c})

	// With NATS away, the events wait in the spool for the edge's next start.
	edge.start()
	d.awaitOutage(false)
	c.one(hello)
	d.nodes[0].stop(syscall.SIGTERM)
	d.interrupt(c, 8, syscall.SIGTERM, func(time.Time) {})
	d.nodes[0].start()
	edge.start()
	d.expectCounters(map[string]*caller{"rate": c})
}

// BenchmarkKilledEdgeLoss reports how long before a kill -9 the oldest request that the ledger lacks was answered.
func BenchmarkKilledEdgeLoss(b *testing.B) {
	d := deploy(b, 1, 1, fleetPolicy)
	edge, log := d.edges[0], viewLog(b, d.nats)
	var spans []time.Duration
	var most int64
	for b.Loop() {
		c := d.newCaller("rate", "")
		var answers []time.Time // One client, so what is lost is the end of this list.
		killed := d.interrupt(c, 1, syscall.SIGKILL, func(at time.Time) { answers = append(answers, at) })
		edge.start()
		d.awaitOutage(false)
		edge.await("the spool is sent", func() bool { return edge.metric("enforcer_spool_bytes") == 0 })
		log.awaitWritten()
		var span time.Duration
		if kept := d.meter("requests", "account")[c.account]; kept < int64(len(answers)) {
			span, most = max(killed.Sub(answers[kept]), 0), max(most, int64(len(answers))-kept)
		}
		spans = append(spans, span)
	}
	reportTimes(b, spans)
	b.ReportMetric(float64(most), "max-events")
}
