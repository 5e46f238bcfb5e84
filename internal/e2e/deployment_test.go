package e2e

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/counterid"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/pkg/meter"
)

// Each plan has one limit, of the plan's name.
const fleetPolicy = `
plans:
  quota: {limits: [{name: quota, requests: 200, per: day}]}
  rate: {limits: [{name: rate, requests: 1000000, per: 1h, by: account}]}
`

// becameActive is what ingest logs when it takes the reconciler's place.
const becameActive = "the reconciler is active"

// A deployment is a site made of the separate programs.
type deployment struct {
	*site
	nodes                      []*process
	nats, clickHouse, upstream string
}

func deploy(t testing.TB, natsNodes, edges int, policy string) *deployment {
	t.Helper()
	d := &deployment{site: &site{t: t, counted: map[string]usage{}}, clickHouse: chdbtest.DSN(t), upstream: startUpstream(t)}
	d.nodes, d.nats = startNATS(t, natsNodes)
	d.query = launch(t, "query", "--nats", d.nats, "--clickhouse", d.clickHouse)
	for range edges {
		d.addEdge(d.nats)
	}
	d.ingest = d.addIngest()
	d.setPolicy(policy)
	d.query.ready()
	d.awaitOutage(false)
	return d
}

func (d *deployment) addIngest() *process {
	p := launch(d.t, "ingest", "--nats", d.nats, "--clickhouse", d.clickHouse)
	p.await("ingest has started", func() bool { return p.logged(`"started"`) > 0 })
	return p
}

func (d *deployment) addEdge(nats string) *process {
	p := launch(d.t, "enforcer", "--nats", nats, "--data", "data", "--upstream", d.upstream)
	d.edges = append(d.edges, p)
	return p
}

// awaitOutage waits until every edge is in an outage, or none is.
func (d *deployment) awaitOutage(want bool) {
	d.t.Helper()
	for _, edge := range d.edges {
		edge.ready().await("the edge sees whether there is an outage", func() bool {
			time.Sleep(20 * time.Millisecond)
			return edge.metric("enforcer_outage") == 1 == want
		})
	}
}

func (d *deployment) sum(metric string) (total int64) {
	for _, edge := range d.edges {
		total += edge.metric(metric)
	}
	return total
}

// flood calls work again and again from several clients for each edge, each until it returns false. stop ends them all.
func (d *deployment) flood(clients int, work func(edge *process) bool) (wait, stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	deadline := time.Now().Add(2 * time.Minute)
	for _, edge := range slices.Repeat(d.edges, clients) {
		running.Go(func() {
			for !stopped.Load() && work(edge) {
				if time.Now().After(deadline) {
					d.t.Error("the flood did not end")
					return
				}
			}
		})
	}
	stop = func() { stopped.Store(true); running.Wait() }
	d.t.Cleanup(stop)
	return running.Wait, stop
}

// spend is work for flood that goes on until the caller has been refused several times at that edge.
func (d *deployment) spend(c *caller) func(edge *process) bool {
	refusals := map[*process]*atomic.Int64{}
	for _, edge := range d.edges {
		refusals[edge] = new(atomic.Int64)
	}
	return func(edge *process) bool {
		r, err := c.try(edge, hello)
		switch {
		case err != nil:
			d.t.Error(err)
			return false
		case r.status == tooMany:
			return refusals[edge].Add(1) < 20
		case !r.admitted():
			time.Sleep(5 * time.Millisecond) // A 503 is immediate, and spinning on it would starve the recovery.
		}
		return true
	}
}

// expectQuota floods every edge until it refuses, and expects the caller to have had exactly its quota in all.
func (d *deployment) expectQuota(c *caller, quota int64) {
	d.t.Helper()
	wait, _ := d.flood(4, d.spend(c))
	wait()
	expect.Equal(d.t, "the requests admitted for "+c.account, c.used().requests, quota)
}

// expectCounters waits until the ledger and the reconciler's counters both have what the callers counted.
func (d *deployment) expectCounters(callers map[string]*caller) {
	d.t.Helper()
	d.expectLedger()
	b := connect(d.t, d.nats)
	mirror := accounts.NewMirror(b, zerolog.Nop())
	defer mirror.Close()
	expect.Eventually(d.t, "the registry is loaded", func() bool { return mirror.Sync(context.Background()) == nil })
	hasher := counterid.NewHasher(mirror.Secret())
	for plan, c := range callers {
		limit := mirror.Policy().Plans[plan].Limits[0]
		zone, err := time.LoadLocation(noonZone)
		expect.NoError(d.t, err)
		claims := []meter.Claim{{Limit: &limit.Rule, Counter: hasher.Limit(limit).Counter([]uint64{hasher.Text(c.account)}), Calendar: meter.NewCalendar(meter.Era{Zone: zone, AnchorDay: 1})}}
		expect.Eventually(d.t, "the "+plan+"'s counter equals the ledger", func() bool {
			return fleet.Peek(context.Background(), b, meter.TimeOf(time.Now()), claims) == nil && claims[0].Used == c.used().requests
		})
	}
}
