package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

func TestFourEnforcersAdmitExactlyTheQuota(t *testing.T) {
	t.Parallel()
	d := deploy(t, 1, 4, fleetPolicy)
	// From 1,000 up, edges hold leases ahead of need, which must be recalled for the last units.
	for _, quota := range []int64{1, 50, 3000} {
		d.expectQuota(d.newCaller("quota", fmt.Sprint(`"quota": `, quota)), quota)
	}
	d.expectLedger()
}

func TestOutages(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"local", "refuse"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, 1, 2, fleetPolicy+"on_outage: "+mode)
			nats, ingest := d.nodes[0], d.ingest
			d.rideOut("NATS stopped", mode, func() { nats.stop(syscall.SIGTERM) }, nats.start)
			d.rideOut("the reconciler killed", mode, ingest.kill, ingest.start)
			d.rideOut("the reconciler paused", mode, func() { ingest.signal(syscall.SIGSTOP) }, func() { ingest.signal(syscall.SIGCONT) })
		})
	}
}

func (d *deployment) rideOut(outage, mode string, begin, end func()) {
	t := d.t
	rate, quota := d.newCaller("rate", ""), d.newCaller("quota", "")
	callers := map[string]*caller{"rate": rate, "quota": quota}
	for _, edge := range d.edges {
		for range 10 {
			expect.Equal(t, "before "+outage, rate.via(edge, hello).status, ok)
			expect.Equal(t, "before "+outage, quota.via(edge, hello).status, ok)
		}
	}
	d.expectCounters(callers)
	viewLog(t, d.nats).awaitWritten()

	begin()
	d.awaitOutage(true)
	waits := d.sum("enforcer_lease_waits_total")
	for _, edge := range d.edges {
		for range 20 {
			r, err := rate.try(edge, hello)
			expect.NoError(t, err)
			expect.Equal(t, "an async limit with "+outage, r.status, ok)
		}
		for taken := 0; ; taken++ {
			r, err := quota.try(edge, hello)
			expect.NoError(t, err)
			if r.admitted() && taken < 200 {
				continue
			}
			expect.Equal(t, "a quota's last answer with "+outage, r.status, http.StatusServiceUnavailable)
			// A quota this small has no lease ahead. A share is half of the 180 left, less the edge's latest grants.
			if mode == "local" && (taken < 80 || taken > 90) || mode == "refuse" && taken != 0 {
				t.Errorf("with %s, an edge took %d of the quota", outage, taken)
			}
			break
		}
	}
	expect.Equal(t, "waits with "+outage, d.sum("enforcer_lease_waits_total")-waits, 0)

	end()
	d.awaitOutage(false)
	d.expectCounters(callers)
	d.expectQuota(quota, 200)
}

func TestAStandbyTakesOverAndBothWrite(t *testing.T) {
	t.Parallel()
	d := deploy(t, 1, 2, fleetPolicy)
	viewLog(t, d.nats).shorten(time.Minute, 2*time.Second)
	first, second := d.ingest, d.addIngest()
	rate := d.newCaller("rate", "")
	expect.Eventually(t, "both have written", func() bool {
		rate.one(hello)
		return first.metric("ingest_written_events_total") > 0 && second.metric("ingest_written_events_total") > 0
	})

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		const quota = 600
		c := d.newCaller("quota", fmt.Sprint(`"quota": `, quota))
		wait, _ := d.flood(2, d.spend(c))
		expect.Eventually(t, "the flood is under way", func() bool { return c.used().requests >= quota/10 })
		turns := second.logged(becameActive)
		first.signal(signal)
		second.await("the standby is active", func() bool { return second.logged(becameActive) > turns })
		if signal == syscall.SIGKILL {
			first.kill()
			first.start()
		} else {
			first.signal(syscall.SIGCONT)
		}
		wait()
		expect.Equal(t, "admitted through "+signal.String(), c.used().requests, quota)
		d.expectCounters(map[string]*caller{"quota": c, "rate": rate})
		first, second = second, first.ready()
	}
}

func TestAClusterLosesItsLeaderUnderLoad(t *testing.T) {
	t.Parallel()
	d := deploy(t, 3, 3, fleetPolicy)
	log := viewLog(t, d.nats)
	expect.Equal(t, "the log's replicas", log.info().Config.Replicas, 3)
	const quota = 1500
	rate, c := d.newCaller("rate", ""), d.newCaller("quota", fmt.Sprint(`"quota": `, quota))
	for _, edge := range d.edges {
		rate.via(edge, hello)
		c.via(edge, hello)
	}
	leader := func() (name string) {
		expect.Eventually(t, "the log has a leader", func() bool { name = log.info().Cluster.Leader; return name != "" })
		return name
	}
	lost := leader()
	node, err := strconv.Atoi(lost)
	expect.NoError(t, err)

	_, stop := d.flood(1, func(edge *process) bool {
		if r, err := rate.try(edge, hello); err != nil || !r.admitted() {
			t.Errorf("a known key with an async limit got %d, %v", r.status, err)
			return false
		}
		time.Sleep(5 * time.Millisecond)
		return true
	})
	wait, _ := d.flood(2, d.spend(c))
	expect.Eventually(t, "the flood is under way", func() bool { return c.used().requests >= quota/5 })
	d.nodes[node].kill()
	expect.Eventually(t, "another node leads", func() bool { return leader() != lost })
	wait()
	stop()
	expect.Equal(t, "the requests admitted", c.used().requests, quota)
	d.expectCounters(map[string]*caller{"quota": c, "rate": rate})
}

// BenchmarkTakeOver times a fault of the reconciler until an edge is granted a lease again.
func BenchmarkTakeOver(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGTERM, "killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			d := deploy(b, 1, 4, fleetPolicy+"on_outage: refuse")
			active, standby := d.ingest, d.addIngest()
			var took []time.Duration
			for b.Loop() {
				c, turns := d.newCaller("quota", ""), standby.logged(becameActive)
				began := time.Now()
				active.signal(signal)
				standby.await("the standby is active", func() bool { return standby.logged(becameActive) > turns })
				expect.Equal(b, "the first verdict", c.one(hello).status, ok)
				took = append(took, time.Since(began))
				active.kill()
				active.start()
				active, standby = standby, active.ready()
			}
			reportTimes(b, took)
		})
	}
}
