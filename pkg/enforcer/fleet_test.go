package enforcer_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/events"
)

// A testFleet is NATS with a reconciler, and the account "acme" with the key "secret-a".
type testFleet struct {
	t testing.TB
	*natstest.Server
	*accounts.Registry
	key accounts.IssuedKey
}

func startFleet(t testing.TB, src string) *testFleet {
	f := &testFleet{t: t, Server: natstest.Start(t)}
	var err error
	f.Registry, err = accounts.OpenRegistry(t.Context(), f.Bus, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(f.Close)
	f.run(func(ctx context.Context) { _ = new(fleet.Reconciler).Run(ctx, f.Bus, zerolog.Nop()) })
	f.setPolicy(src)
	f.put(accounts.Patch{ID: "acme", Plan: "p"})
	f.key = f.addKey("secret-a")
	return f
}

func (f *testFleet) run(job func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { job(f.t.Context()) })
	f.t.Cleanup(running.Wait)
}

func (f *testFleet) config() enforcer.Config { return enforcer.Config{NATS: f.URL, NATSToken: f.Token} }

// edge starts an enforcer that has heard from the reconciler.
func (f *testFleet) edge(t *testing.T, cfg enforcer.Config) *app {
	a := start(t, cfg)
	expect.Eventually(t, "the edge has its budgets", func() bool { return !a.Stats().Outage })
	return a
}

func (f *testFleet) setPolicy(src string) {
	_, _, err := f.SetPolicy(f.t.Context(), parse(f.t, src))
	expect.NoError(f.t, err)
}

func (f *testFleet) put(p accounts.Patch) {
	_, _, err := f.PutAccount(f.t.Context(), p)
	expect.NoError(f.t, err)
}

func (f *testFleet) addKey(secret string) accounts.IssuedKey {
	key, _, err := f.CreateKey(f.t.Context(), accounts.NewKey{Account: "acme", Secret: secret})
	expect.NoError(f.t, err)
	return key
}

// logged waits for n events, and returns all that are in the log, in order of decision.
func (f *testFleet) logged(n int) (all []events.Event) {
	seen := map[[2]uint64]bool{}
	ctx, stop := context.WithTimeout(f.t.Context(), time.Minute)
	defer stop()
	_ = f.Bus.Follow(ctx, 0, func(_ uint64, data []byte) {
		b, err := events.Decode(data)
		expect.NoError(f.t, err)
		if strings.Contains(string(data), "secret-") {
			f.t.Error("a secret is in the log")
		}
		if id := [2]uint64{b.Boot, b.Seq}; !seen[id] {
			seen[id], all = true, append(all, b.Events...)
		}
		if len(all) >= n {
			stop()
		}
	})
	if len(all) != n {
		f.t.Fatalf("the log has %d events, want %d: %+v", len(all), n, all)
	}
	slices.SortFunc(all, func(a, b events.Event) int { return int(a.Time - b.Time) })
	return all
}

func TestFleetKeysTakeEffectLive(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan("{name: day, requests: 1000, per: month, by: key}"))
	a := f.edge(t, f.config())
	expect.NoError(t, a.Ready())
	expect.Equal(t, "passed", a.passes(3, "GET /", keyA), 3)
	expect.Equal(t, "Weir-Key-Id", a.last.Load().Header.Get("Weir-Key-Id"), f.key.ID)

	a.expect(401, "GET /", keyB)
	b := f.addKey("secret-b")
	expect.Equal(t, "a key that was just made", remaining(a.expect(200, "GET /", keyB)), "999")

	_, err := f.RotateKey(t.Context(), f.key.ID, "secret-new", 0)
	expect.NoError(t, err)
	expect.Equal(t, "a rotated key's remainder", remaining(a.expect(200, "GET /", "X-API-Key: secret-new")), "996")
	a.expect(401, "GET /", keyA)

	expect.NoError(t, f.RevokeKey(t.Context(), b.ID))
	a.expect(401, "GET /", "X-API-Key: unknown-so-the-edge-catches-up")
	a.expect(401, "GET /", keyB)
}

func TestARotatedKeyThatIsInUseEndsWithItsGrace(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan())
	_, err := f.RotateKey(t.Context(), f.key.ID, "secret-new", 2*time.Second)
	expect.NoError(t, err)
	a := f.edge(t, f.config())
	expect.Eventually(t, "the old key gets 401", func() bool { return a.send("GET /", keyA).Code == http.StatusUnauthorized })
	a.expect(200, "GET /", "X-API-Key: secret-new")
}

func TestFleetChangesKeepUse(t *testing.T) {
	t.Parallel()
	plans := func(n int) string {
		return fmt.Sprintf(`
plans:
  p: {limits: [{name: hour, requests: %d, per: 1h}]}
  more: {limits: [{name: hour, requests: 30, per: 1h}]}
`, n)
	}
	f := startFleet(t, plans(10))
	a := f.edge(t, f.config())
	a.passes(3, "GET /", keyA)
	becomes := func(limit int) {
		t.Helper()
		expect.Eventually(t, fmt.Sprint("the limit is ", limit, " with use kept"), func() bool {
			w := a.send("GET /", keyA)
			return strings.HasPrefix(limitHeaders(w.Header()), fmt.Sprint(limit, max(limit-int(a.reached.Load()), 0), ""))
		})
	}
	f.setPolicy(plans(2))
	becomes(2)
	f.put(accounts.Patch{ID: "acme", Plan: "more"})
	becomes(30)
	f.put(accounts.Patch{ID: "acme", Overrides: map[string]*int64{"hour": new(int64(500))}})
	becomes(500)
}

func TestIdentifyUsesTheRegisteredZoneAndOverrides(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan("{name: day, requests: 10, per: day}"))
	f.put(accounts.Patch{ID: "seoul", Timezone: "Asia/Seoul", Overrides: map[string]*int64{"day": new(int64(70))}})
	cfg := f.config()
	cfg.Identify = login
	a := f.edge(t, cfg)
	describe := func(headers ...string) string {
		h := a.expect(200, "GET /", headers...).Header()
		reset, _ := strconv.ParseInt(h.Get("X-RateLimit-Reset"), 10, 64)
		return h.Get("X-RateLimit-Limit") + time.Unix(reset, 0).UTC().Format(" until 15:04:05")
	}
	expect.Equal(t, "registered", describe("User: seoul"), "70 until 15:00:00")
	expect.Equal(t, "unregistered", describe("User: ann", "Plan: p"), "10 until 00:00:00")
	f.put(accounts.Patch{ID: "ann", Overrides: map[string]*int64{"day": new(int64(1e6))}})
	expect.Eventually(t, "the new override applies", func() bool {
		return a.send("GET /", "User: ann", "Plan: p").Header().Get("X-RateLimit-Limit") == "1000000"
	})
}

func TestEventsTellWhatHappened(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan("{name: hour, requests: 3, per: 1h}", `{name: trial, requests: 1, per: 1h, shadow: true, by: "query:q"}`)+
		rpcRoute+"  - {match: /free, exempt: true}\nrefusal: {body: {id: \"${request_id}\"}}")
	a := f.edge(t, f.config())
	a.expect(200, "GET /free", keyA)
	a.expect(200, `POST /rpc {"method":"trace"}`, keyA)
	a.handle = func(w http.ResponseWriter, _ *http.Request) {
		enforcer.SetCost(w, 9, enforcer.Field{Name: "model", Value: "small"})
	}
	a.expect(200, "GET /?q=secret-value", keyA)
	a.handle = status(500)
	a.expect(500, "secret-a /", keyA)
	refusal := a.expect(429, "GET /?q=1", keyA)
	a.expect(401, "GET /", keyB)
	expect.NoError(t, a.Close())

	all := f.logged(5)
	for i, want := range []string{
		"acme POST /rpc|POST|trace 200 0 true 40 40 1000  [] []",
		"acme |GET| 200 0 true 9 1 1  [] [{model small}]",
		"acme |OTHER| 500 0 false 0 1 1  [trial] []",
		"acme |GET| 429 1 false 0 1 1 hour [] []",
		" |GET| 401 2 false 0 0 0  [] []",
	} {
		e := all[i]
		expect.Equal(t, "event", fmt.Sprintf("%s %s|%s|%s %d %d %t %d %d %d %s %v %v",
			e.Account, e.Route, e.Method, e.Call, e.Status, e.Outcome, e.Billed, e.CU, e.Reserved, e.Throughput, e.Limit, e.Shadow, e.Fields), want)
		expect.Equal(t, "has the one address", e.IP != 0 && e.IP == all[0].IP, true)
	}
	expect.Equal(t, "key and plan", all[0].KeyID+all[0].Plan, f.key.ID+"p")
	expect.Contains(t, "the refusal", refusal.Body.String(), fmt.Sprintf(`"%016x"`, all[3].RequestID))
}

func TestOutageServesKnownKeysAndLosesNoEvent(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan("{name: hour, requests: 100, per: 1h}")+`
on_outage: refuse
routes: [{match: /quota, limits: [{name: month, requests: 50, per: month}]}]`)
	a := f.edge(t, f.config())
	f.Stop()
	expect.Eventually(t, "the edge sees the outage", func() bool { return a.Stats().Outage })
	expect.Equal(t, "passed", a.passes(5, "GET /", keyA), 5)
	expect.NoError(t, a.Ready())
	expect.Equal(t, "the wait for an unknown key", a.expect(503, "GET /", keyB).Header().Get("Retry-After"), "1")
	expect.Equal(t, "the wait for a lease", a.expect(503, "GET /quota", keyA).Header().Get("Retry-After"), "1")

	f.Restart()
	expect.Eventually(t, "the outage is over", func() bool { return !a.Stats().Outage })
	expect.Equal(t, "billed", len(slices.DeleteFunc(f.logged(7), func(e events.Event) bool { return !e.Billed })), 5)
	expect.Eventually(t, "the quota is served", func() bool { return a.send("GET /quota", keyA).Code == http.StatusOK })
}

func TestFullSpoolGives503(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan())
	cfg := f.config()
	cfg.MaxSpoolBytes = 4096
	a := f.edge(t, cfg)
	f.Stop()
	expect.Eventually(t, "the spool is full", func() bool { return a.passes(50, "GET /", keyA) == 0 })
	expect.Contains(t, "the problem", a.expect(503, "GET /", keyA).Body.String(), "cannot be recorded")
	expect.Contains(t, "readiness", fmt.Sprint(a.Ready()), "spool")
	f.Restart()
	expect.Eventually(t, "the spool has drained", func() bool { return a.Ready() == nil })
	f.logged(int(a.reached.Load()))
}

func TestRevocationEndsSockets(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan()+rpcRoute)
	a := f.edge(t, f.config())
	a.handle = echo
	url := a.serve().URL
	calls, chat := dial(t, url+"/rpc", "secret-a"), dial(t, url+"/chat", "secret-a")
	expect.Equal(t, "echo", calls.call("{}"), "{}")
	expect.NoError(t, f.RevokeKey(t.Context(), f.key.ID))
	expect.Equal(t, "close status", calls.closeStatus(), websocket.StatusPolicyViolation)
	chat.closeStatus()
	expect.NoError(t, chat.ctx.Err())
}

func TestCloseRecordsSocketsAndRequestsInFlight(t *testing.T) {
	t.Parallel()
	f := startFleet(t, plan()+rpcRoute)
	a := f.edge(t, f.config())
	a.handle = func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/rpc" {
			detachedEcho(w, r)
			return
		}
		if r.URL.Path == "/stream" {
			enforcer.SetCost(w, 7)
			w.WriteHeader(http.StatusOK)
		}
		<-t.Context().Done()
	}
	c := dial(t, a.serve().URL+"/rpc", "secret-a")
	c.call(`{"method":"call"}`)
	f.run(func(context.Context) { a.send("GET /stream", keyA) })
	f.run(func(context.Context) { a.send("GET /stuck", keyA) })
	expect.Eventually(t, "all have reached the handler", func() bool { return a.reached.Load() == 3 })
	expect.NoError(t, a.Close())
	expect.Equal(t, "close status", c.closeStatus(), websocket.StatusGoingAway)

	var got []string
	for _, e := range f.logged(4) {
		got = append(got, fmt.Sprintf("%d:%d", e.Status, e.CU))
	}
	slices.Sort(got)
	expect.Equal(t, "statuses and costs", fmt.Sprint(got), "[101:1 200:26 200:7 499:1]")
}
