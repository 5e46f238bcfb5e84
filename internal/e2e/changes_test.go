package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

// A change is something that an operator does to a caller on the plan "rate". It returns how an edge's answer shows it.
type change struct {
	name string
	make func(*caller) (shows func(response) bool)
}

func hasLimit(limit int64) func(response) bool {
	return func(r response) bool { return r.limit() == limit }
}

var changes = []change{
	{"policy", func(c *caller) func(response) bool {
		limit := time.Now().UnixMicro() % 1e9
		c.site.setPolicy(fleetPolicy + fmt.Sprintf("routes: [{match: /hello, limits: [{name: %s, requests: %d, per: 1h}]}]", c.account, limit))
		return hasLimit(limit)
	}},
	{"plan", func(c *caller) func(response) bool {
		c.site.setAccount(c.account, `{"plan": "quota"}`)
		return hasLimit(200)
	}},
	{"override", func(c *caller) func(response) bool {
		c.site.setAccount(c.account, `{"overrides": {"rate": 7777}}`)
		return hasLimit(7777)
	}},
	{"revocation", func(c *caller) func(response) bool {
		c.revoke()
		// An address that keeps using revoked keys gets 429 in place of 401.
		return func(r response) bool { return r.status == http.StatusUnauthorized || r.status == tooMany }
	}},
}

// awaitAnswer waits until each edge's answer to the caller is as wanted.
func (c *caller) awaitAnswer(edges []*process, what string, wanted func(response) bool) {
	c.site.t.Helper()
	for _, edge := range edges {
		edge.await("the edge has the "+what, func() bool { return wanted(c.via(edge, hello)) })
	}
}

// knownCaller returns a caller whom every edge has served, under the first policy.
func (d *deployment) knownCaller() *caller {
	d.setPolicy(fleetPolicy)
	c := d.newCaller("rate", "")
	c.awaitAnswer(d.edges, "first policy", hasLimit(1_000_000))
	return c
}

func TestChangesReachEveryEdge(t *testing.T) {
	t.Parallel()
	d := deploy(t, 1, 2, fleetPolicy)
	link := startRelay(t, d.nats)
	far := d.addEdge(link.address).ready()
	for _, change := range changes {
		c := d.knownCaller()
		mend := link.cut()
		far.await("the edge is cut off", func() bool { return far.metric("enforcer_outage") == 1 })
		shows := change.make(c)
		c.awaitAnswer(d.edges[:2], change.name, shows)
		expect.Equal(t, "the edge that is away has the "+change.name, shows(c.via(far, hello)), false)
		mend()
		c.awaitAnswer(d.edges[2:], change.name+" that it missed", shows)
	}
}

// BenchmarkChange times a change from the start of the API call until the last of four edges answers by it.
func BenchmarkChange(b *testing.B) {
	for _, change := range changes {
		b.Run(change.name, func(b *testing.B) {
			d := deploy(b, 1, 4, fleetPolicy)
			var took []time.Duration
			for b.Loop() {
				c := d.knownCaller()
				began := time.Now()
				c.awaitAnswer(d.edges, change.name, change.make(c))
				took = append(took, time.Since(began))
			}
			reportTimes(b, took)
		})
	}
}

// reportTimes replaces ns/op, which includes setting each round up.
func reportTimes(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}
