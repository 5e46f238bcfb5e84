package decide_test

import (
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestFullEdgeTakesNoNewSubjectAndForgetsNone(t *testing.T) { synctest.Test(t, fillEdge) }

func fillEdge(t *testing.T) {
	p, err := policy.Parse("test.yaml", []byte(`
plans: {p: {}}
routes:
  - {match: /tenant, limits: [{name: tenant, requests: 2, per: 1m, by: "query:t"}]}
  - {match: /shadow, limits: [{name: shadow, requests: 2, per: 1m, by: "query:t", shadow: true}]}
  - {match: /key, limits: [{name: key, requests: 2, per: 1m}]}`))
	expect.NoError(t, err)
	clock, edge := meter.NewClock(time.Now), meter.NewEdge(meter.EdgeConfig{Alone: true})
	d, err := decide.New(decide.Config{
		Clock: clock, Edge: edge, Secret: make([]byte, 32), CacheSize: 10, MaxCounters: 2,
		Keys: map[string]decide.Identity{"secret": {Account: "acme", Plan: "p"}},
	})
	expect.NoError(t, err)
	defer d.Close(0)
	expect.NoError(t, d.SetPolicy(p))
	wait := func(span time.Duration) {
		time.Sleep(span)
		edge.Sweep(clock.Now())
	}
	get := func(target string, want int) {
		t.Helper()
		c := d.Begin()
		defer c.Release()
		c.Method = http.MethodGet
		c.URL, _ = url.Parse(target)
		if c.Route() != nil || c.IdentifyKey(t.Context(), "secret") != nil {
			t.Fatal("the request was not identified")
		}
		status := http.StatusTooManyRequests
		if p := c.Price(nil, decide.Pricing{}); p != nil {
			c.Reject(p)
			status = p.Status
		} else if admitted, _ := c.Admit(); admitted {
			status = http.StatusOK
		}
		expect.Equal(t, target, status, want)
	}

	get("/tenant?t=a", 200)
	get("/tenant?t=b", 200)
	wait(time.Second)
	get("/tenant?t=c", 503)
	get("/tenant?t=c", 503)
	get("/shadow?t=c", 200)
	expect.Equal(t, "counters", edge.Len(), 2)
	expect.Equal(t, "counted", d.Totals().Unavailable, 2)
	get("/tenant?t=a", 200)
	get("/tenant?t=a", 429)
	get("/key", 200)
	wait(2 * time.Minute)
	get("/tenant?t=c", 200)
}
