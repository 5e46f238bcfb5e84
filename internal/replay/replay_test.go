package replay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
)

// everyKind has what the examples lack.
const everyKind = `
meters: {tokens: {event: request, sum: n}}
plans:
  p:
    limits:
      - {name: tokens, meter: tokens, max: 150, per: day}
      - {name: places, concurrent: 2}
      - {name: bucket, requests: 1, per: 1s, window: bucket, burst: 3}
      - {name: watch, requests: 5, per: 10s, shadow: true}
`

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func TestAnUnchangedPolicyReproducesEveryVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		gap      time.Duration
		lines    []string
		override map[string]*int64
		refusers string
	}{
		"compute-units":    {40 * time.Millisecond, []string{"POST /rpc", "POST /rpc", "GET /v1/tokens/0x1"}, map[string]*int64{"monthly": new(int64(3000))}, "monthly throughput"},
		"daily-quota":      {2 * time.Second, []string{"GET /a"}, nil, "daily second"},
		"flat-per-key":     {200 * time.Millisecond, []string{"POST /api/v1/generate", "GET /api/v1/jobs/7", "GET /status", "GET /x"}, nil, "minute"},
		"plans-with-burst": {200 * time.Millisecond, []string{"GET /a"}, map[string]*int64{"burst": new(int64(20))}, "burst minute"},
		"storefront": {200 * time.Millisecond, []string{
			"GET /delivery-promise", "POST /collect", "GET /admin/x", "POST /stores/7/returns/lookup",
		}, nil, "collect-ip lookup order-lock shopper staff"},
		"every kind": {400 * time.Millisecond, []string{"GET /a"}, nil, "bucket places tokens"},
	} {
		t.Run(name, func(t *testing.T) {
			src := []byte(everyKind)
			if name != "every kind" {
				var err error
				src, err = os.ReadFile("../../examples/" + name + ".yaml")
				expect.NoError(t, err)
			}
			p := parse(t, string(src))
			w, plans := newWorld(t, p), slices.Sorted(maps.Keys(p.Plans))
			w.account(accounts.Patch{ID: "a", Plan: plans[0]}, "a1", "a2")
			w.account(accounts.Patch{ID: "b", Plan: plans[len(plans)-1], Timezone: "Asia/Kathmandu", Overrides: c.override}, "b1")

			r, calls := rand.New(rand.NewPCG(5, 6)), make([]call, 1200)
			for i := range calls {
				next := call{
					after: time.Duration(1+r.Int64N(c.gap.Microseconds())) * time.Microsecond, takes: time.Duration(r.IntN(900_000)) * time.Microsecond,
					line: pick(r, c.lines...), secret: pick(r, "a1", "a1", "a1", "a2", "b1", "b1", "b1", ""), status: pick(r, 200, 200, 200, 404, 500),
					peer: pick(r, "10.0.0.1", "10.0.0.2"), person: pick(r, "ann", "bob"), cost: fmt.Sprintf("n=%d.25", r.IntN(3)),
				}
				if next.status == 200 && r.IntN(5) == 0 {
					next.cost += fmt.Sprint(", cu=", r.IntN(200))
				}
				next.body = fmt.Sprintf(`{"order_number": %d, "method": %q}`, r.IntN(4), pick(r, "eth_chainId", "eth_call", "eth_sendRawTransaction", "x"))
				if next.line == "POST /rpc" && r.IntN(5) == 0 {
					next.body = "[" + next.body + "," + next.body + "]"
				}
				calls[i] = next
			}
			start := midnight.Add(-400 * c.gap)
			w.record(start, calls)

			for _, from := range []time.Time{start, start.Add(310 * c.gap)} {
				refusers := map[string]bool{}
				report := w.replay(p, from, func(was, is *ledger.Event) {
					if refusers[was.Limit] = true; fmt.Sprint(was.Event) != fmt.Sprint(is.Event) {
						t.Fatalf("from %s:\nrecorded %+v\nreplayed %+v", from, was.Event, is.Event)
					}
				})
				expect.Equal(t, "changed verdicts", report.NewlyAdmitted+report.NewlyRefused, 0)
				if from.Equal(start) {
					expect.Equal(t, "the limits that refused", strings.Join(slices.Sorted(maps.Keys(refusers)), " "), " "+c.refusers)
				} else if report.Refused == 0 {
					t.Error("nothing was refused after the warm-up")
				}
			}
		})
	}
}

func TestAProposedPolicy(t *testing.T) {
	w := newWorld(t, parse(t, `
plans: {p: {limits: [{name: daily, cu: 10, per: day}]}}
routes:
  - {match: "GET /jobs/{id}"}
  - {match: POST /rpc, jsonrpc: {a: 0}}
  - {match: GET /status, exempt: true}`))
	w.account(accounts.Patch{ID: "small"}, "s")
	w.account(accounts.Patch{ID: "big"}, "b")
	w.record(midnight, slices.Concat(
		slices.Repeat([]call{{after: time.Second, line: "GET /jobs/1", secret: "s"}}, 8),
		slices.Repeat([]call{{after: time.Second, line: "GET /other", secret: "b"}}, 12),
		[]call{{after: time.Second, line: "POST /rpc", secret: "s", body: `[{"method":"a"},{"method":"a"}]`}},
	))
	proposed := parse(t, `
plans: {p: {limits: [{name: daily, cu: 20, per: day}, {name: tenant, requests: 1, per: 1h, by: "header:Tenant"}]}}
routes:
  - {match: "GET /jobs/{job}", cu: 4}
  - {match: POST /rpc, jsonrpc: {a: 5}}
  - {match: GET /status}`)

	var billed int64
	report := w.replay(proposed, midnight.Add(2500*time.Millisecond), func(_, is *ledger.Event) { billed += is.CU })
	expect.Equal(t, "counts", fmt.Sprint(report.Counts), "{19 2 3 3 2}")
	expect.Equal(t, "CU billed in the range", billed, 3*4+12)
	small, big := report.Accounts[0], report.Accounts[1]
	expect.Equal(t, "small", fmt.Sprint(small.Account, small.Limits), "small[{daily 0 3 0}]")
	expect.Equal(t, "its first refusal, with two requests before the range", small.FirstNewlyRefused.Sub(midnight), 6*time.Second)
	expect.Equal(t, "big", fmt.Sprint(big.Account, big.Limits), "big[{daily 2 0 0}]")
	for _, want := range []string{
		`may reach more: "GET /jobs/{job}".`, `traffic is missing: "GET /status".`, `on route "POST /rpc" batches keep`,
		`Limit "tenant" counts by a value that was not recorded, so it was left out (19 in all).`, "no Weir-Cost (2 in all)", "back off",
	} {
		expect.Contains(t, "caveats", strings.Join(report.Caveats, "\n"), want)
	}
}

func TestOutsideEventsCountAgainstALimitOnTheirMeter(t *testing.T) {
	const meters = "meters: {minutes: {event: job, sum: n}}\n"
	w := newWorld(t, parse(t, meters+"plans: {p: {}}"))
	w.account(accounts.Patch{ID: "a"}, "s")
	start := time.Now().Add(-time.Hour)
	w.record(start, slices.Repeat([]call{{after: time.Second, line: "GET /", secret: "s"}}, 6))
	w.report("a", "job", "2.5", start.Add(1500*time.Millisecond), start.Add(3500*time.Millisecond), start.Add(3600*time.Millisecond))
	var jobs int
	report := w.replay(parse(t, meters+"plans: {p: {limits: [{name: m, meter: minutes, max: 5, per: 1h}]}}"), start, func(e, _ *ledger.Event) {
		if e.Type == "job" {
			jobs++
		}
	})
	expect.Equal(t, "counts, and outside events", fmt.Sprint(report.Counts, jobs), "{6 0 3 3 0} 3")
}

func TestTermsAreThoseOfTheTime(t *testing.T) {
	p := parse(t, "plans: {p: {limits: [{name: daily, requests: 5, per: day}]}, q: {}}")
	w := newWorld(t, p)
	w.account(accounts.Patch{ID: "a", Plan: "p", Overrides: map[string]*int64{"daily": new(int64(2))}}, "s")
	start := time.Now().Add(-time.Hour)
	w.record(start, slices.Repeat([]call{{after: time.Microsecond, line: "GET /", secret: "s"}}, 4))
	w.account(accounts.Patch{ID: "a", Overrides: map[string]*int64{"daily": nil}})
	w.account(accounts.Patch{ID: "a", Plan: "q"})
	expect.Equal(t, "counts", fmt.Sprint(w.replay(p, start, nil).Counts), "{4 2 2 0 0}")
}

func TestALateCostOfASocketIsReplayed(t *testing.T) {
	const source = "plans: {p: {limits: [{name: daily, cu: 10, per: day}], price: {currency: EUR, charges: [{meter: cu, unit: 1}]}}}\n"
	w := newWorld(t, parse(t, source))
	w.account(accounts.Patch{ID: "a"}, "s")
	w.record(midnight, []call{{line: "GET /ws", secret: "s", status: 101, late: "10"}, {after: time.Minute, line: "GET /", secret: "s"}})
	report := w.replay(parse(t, source), midnight, nil)
	expect.Equal(t, "unchanged", fmt.Sprint(report.Counts, report.Totals), "{2 1 1 0 0} [{ EUR 10.00 10.00 0.00}]")
	report = w.replay(parse(t, strings.Replace(source, "cu: 10", "cu: 0", 1)), midnight, nil)
	expect.Equal(t, "with the upgrade refused", fmt.Sprint(report.Totals), "[{ EUR 10.00 0.00 -10.00}]")
}
