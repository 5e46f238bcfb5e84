package enforcer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

const twoAMinute = "{name: minute, requests: 2, per: 1m}"

func TestFixedWindowGivesTheTrueWait(t *testing.T) {
	story(t, plan("{name: m, requests: 10, per: 1m, window: fixed}"), func(t *testing.T, a *app) {
		expect.Equal(t, "passed", a.passes(10, "GET /", keyA), 10)
		time.Sleep(20 * time.Second)
		expect.Equal(t, "headers", limitHeaders(a.expect(429, "GET /", keyA).Header()), "10 0 946684860 40")
		expect.Equal(t, "requests that reached the handler", a.reached.Load(), 10)
		time.Sleep(40 * time.Second)
		a.expect(200, "GET /", keyA)
	})
}

func TestSlidingWindowAdmitsItsNumber(t *testing.T) {
	story(t, plan("{name: m, requests: 17, per: 30s}"), func(t *testing.T, a *app) {
		for range 60 {
			a.send("GET /", keyA)
			time.Sleep(time.Second / 2)
		}
		expect.Equal(t, "passed", a.reached.Load(), 17)
	})
}

func TestRefusedRequestsChargeNoLimit(t *testing.T) {
	second, minute := "{name: s, requests: 1, per: 1s}", "{name: m, requests: 10, per: 1m}"
	for _, src := range []string{plan(second, minute), plan(minute, second)} {
		story(t, src, func(t *testing.T, a *app) {
			expect.Equal(t, "passed at once", a.passes(10, "GET /", keyA), 1)
			for range 20 {
				time.Sleep(time.Second)
				a.send("GET /", keyA)
			}
			expect.Equal(t, "passed in the minute", a.reached.Load(), 10)
		})
	}
}

func TestKeyAndAccountLimits(t *testing.T) {
	story(t, plan("{name: all, requests: 10, per: 1m, by: account}", twoAMinute), func(t *testing.T, a *app) {
		expect.Equal(t, "passed", a.passes(20, "GET /", keyA), 2)
		expect.Equal(t, "the account's remainder after one more", remaining(a.expect(200, "GET /", keyB)), "7")
		expect.Equal(t, "another account's", remaining(a.expect(200, "GET /", keyC)), "9")
	})
}

func TestReloadKeepsUse(t *testing.T) {
	limit := func(n int) string { return plan(fmt.Sprintf("{name: m, requests: %d, per: 1h}", n)) }
	story(t, limit(100), func(t *testing.T, a *app) {
		a.passes(30, "GET /", keyA)
		expect.NoError(t, a.SetPolicy(parse(t, limit(10))))
		expect.Equal(t, "remaining of 10", remaining(a.expect(429, "GET /", keyA)), "0")
		expect.NoError(t, a.SetPolicy(parse(t, limit(100))))
		expect.Equal(t, "remaining of 100", remaining(a.expect(200, "GET /", keyA)), "69")

		expect.Contains(t, "dropping a plan", fmt.Sprint(a.SetPolicy(parse(t, "plans: {q: {}}"))), `plan "p"`)
		expect.Equal(t, "remaining under the old policy", remaining(a.expect(200, "GET /", keyA)), "68")
	})
}

func TestLimitByAddress(t *testing.T) {
	src := plan("{name: ip, requests: 2, per: 1m, by: ip}") + "trusted_proxies: [10.0.0.0/8]"
	story(t, src, func(t *testing.T, a *app) {
		for i, want := range []int{200, 200, 429} {
			a.expect(want, "GET /", keyA, "Peer: 192.0.2.1:1", fmt.Sprintf("X-Forwarded-For: 198.51.100.%d", i))
			a.expect(want, "GET /", keyA, fmt.Sprintf("Peer: [2001:db8::%d]:1", i+1))
			a.expect(want, "GET /", keyA, "Peer: 10.0.0.1:1", fmt.Sprintf("X-Forwarded-For: 203.0.113.%d, 192.0.2.9, 10.0.0.2", i))
		}
		expect.Equal(t, "an address that was only named", remaining(a.expect(200, "GET /", keyA, "Peer: 198.51.100.0:1")), "1")
		a.expect(429, "GET /", keyA, "Peer: [::ffff:192.0.2.1]:1")
		a.expect(200, "GET /", keyA, "Peer: [::ffff:192.0.2.2]:1")
		a.expect(200, "GET /", keyA, "Peer: [2001:db8:0:1::1]:1")
	})
}

func TestNoSpellingIsCheaper(t *testing.T) {
	src := plan("{name: cu, cu: 1000, per: day}") + "routes: [{match: /v1/a, cu: 80}, {match: /free, exempt: true}]"
	story(t, src, func(t *testing.T, a *app) {
		for i, path := range []string{"/v1/a", "/v1//a", "/v1/./a", "/v1/a?x=1", "/v1/a/", "/V1/a", "/v1/%61"} {
			expect.Equal(t, path, remaining(a.expect(200, "GET "+path, keyA)), fmt.Sprint(1000-80*(i+1)))
		}
		expect.Equal(t, "an exempt route's headers", limitHeaders(a.expect(200, "GET /free").Header()), "")
		a.expect(401, "GET /FREE")
		a.expect(400, "GET /free/../v1/a")
	})
}

const rpcRoute = `
routes:
  - match: POST /rpc
    cu: 20
    jsonrpc: {free: 0, call: 26, trace: {cu: 40, throughput: 1000}}
`

func TestBatchIsChargedWholeOrNotAtAll(t *testing.T) {
	story(t, plan("{name: cu, cu: 204, per: day}")+rpcRoute, func(t *testing.T, a *app) {
		expect.Equal(t, "after four calls", remaining(a.expect(200, "POST /rpc "+batch("call", 4), keyA)), "100")
		expect.Equal(t, "after a refusal", remaining(a.expect(429, "POST /rpc "+batch("call", 5), keyA)), "100")
		expect.Equal(t, "after unlisted calls", remaining(a.expect(200, "POST /rpc "+batch("other", 5), keyA)), "0")
		a.expect(200, `POST /rpc {"method":"free"}`, keyA)
		a.expect(429, `POST /rpc {"method":"call"}`, keyA)
	})
}

func TestDearCallIsOwedAndDearBatchIsSplit(t *testing.T) {
	story(t, plan("{name: day, cu: 1000, per: day}", "{name: rate, cu: 300, per: 1s}")+rpcRoute, func(t *testing.T, a *app) {
		w := a.expect(413, "POST /rpc "+batch("call", 12), keyA)
		expect.Contains(t, "the problem", w.Body.String(), "Split it")
		expect.Equal(t, "quota after the 413", remaining(w), "1000")

		expect.Equal(t, "quota after a trace", remaining(a.expect(200, `POST /rpc {"method":"trace"}`, keyA)), "960")
		expect.Equal(t, "the wait", a.expect(429, `POST /rpc {"method":"call"}`, keyA).Header().Get("Retry-After"), "3")
		time.Sleep(3 * time.Second)
		a.expect(200, `POST /rpc {"method":"call"}`, keyA)
	})
}

func TestCachePressureKeepsLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := start(t, enforcer.Config{Policy: parse(t, plan(twoAMinute)), Keys: keys, CacheSize: 2})
		for range 200 {
			for _, key := range []string{keyA, keyB, keyB, keyC, keyC} {
				a.send("GET /", key)
				synctest.Wait()
			}
		}
		expect.Equal(t, "passed for three keys", a.reached.Load(), 6)
	})
}

func TestEachOfManyLimitsHasItsOwnCounter(t *testing.T) {
	var limits []string
	for i := range 7 {
		limits = append(limits, fmt.Sprintf("{name: l%d, requests: %d, per: 1h}", i, 10-i))
	}
	long := enforcer.Identity{Account: strings.Repeat("a", 200), KeyID: strings.Repeat("k", 200), Plan: "p"}
	a := start(t, enforcer.Config{Policy: parse(t, plan(limits...)), Keys: map[string]enforcer.Identity{"secret-a": long}})
	expect.Equal(t, "passed", a.passes(10, "GET /", keyA), 4)
	expect.Equal(t, "counters", a.Stats().Counters, 7)
	h := a.last.Load().Header
	expect.Equal(t, "the caller", h.Get("Weir-Account")+" "+h.Get("Weir-Key-Id"), long.Account+" "+long.KeyID)
}

func TestShadowLimitOnlyWatches(t *testing.T) {
	story(t, plan("{name: trial, requests: 2, per: 1m, shadow: true}", "{name: real, requests: 9, per: 1m}"), func(t *testing.T, a *app) {
		expect.Equal(t, "passed", a.passes(5, "GET /", keyA), 5)
		expect.Equal(t, "would-be refusals", a.Stats().Shadowed, 3)
		expect.Equal(t, "the limit shown", a.send("GET /", keyA).Header().Get("X-RateLimit-Limit"), "9")
	})
}

func TestCountersGoWithTheirWindow(t *testing.T) {
	story(t, plan("{name: ip, requests: 2, per: 1s, by: ip}"), func(t *testing.T, a *app) {
		for i := range 5000 {
			a.send("GET /", keyA, fmt.Sprintf("Peer: 10.0.%d.%d:1", i>>8, i&255))
		}
		expect.Equal(t, "counters", a.Stats().Counters, 5000)
		time.Sleep(30 * time.Second)
		expect.Equal(t, "counters later", a.Stats().Counters, 0)
	})
}

func TestHeadersDescribeTheFirstLimitThenTheLongestWait(t *testing.T) {
	src := plan("{name: day, requests: 1, per: day}", "{name: busy, concurrent: 3}") + `
headers: [x-ratelimit, ietf]
routes: [{match: /, limits: [{name: burst, cu: 1, per: 10s}]}]
refusal:
  headers: {X-Extra: "yes"}
  body: {name: "${name}", of: "${limit} in ${window}", wait: "${retry_after}", at: "${reset_time}"}
`
	story(t, src, func(t *testing.T, a *app) {
		time.Sleep(1500 * time.Millisecond)
		h := a.expect(200, "GET /", keyA).Header()
		expect.Equal(t, "on success", limitHeaders(h), "1 0 946684812")
		expect.Equal(t, "RateLimit-Policy", h.Get("RateLimit-Policy"),
			`"burst";q=1;w=10;weir-unit="cu", "day";q=1;w=86400, "busy";q=3;qu="concurrent-requests"`)
		expect.Equal(t, "RateLimit", h.Get("RateLimit"), `"burst";r=0;t=10, "day";r=0;t=86399, "busy";r=2;t=1`)

		w := a.expect(429, "GET /", keyA)
		expect.Equal(t, "on refusal", limitHeaders(w.Header()), "1 0 946771200 86399")
		expect.Equal(t, "the extra header", w.Header().Get("X-Extra"), "yes")
		expect.Equal(t, "type", w.Header().Get("Content-Type"), "application/json")
		expect.Contains(t, "body", w.Body.String(), `{"name":"day","of":"1 in 86400","wait":86399,"at":"2000-01-02T00:00:00Z"}`)
	})
}

func TestUnbilledStatusRefundsOnlyQuotas(t *testing.T) {
	story(t, plan("{name: day, requests: 10, per: day}", "{name: m, requests: 3, per: 1m}"), func(t *testing.T, a *app) {
		a.handle = status(503)
		a.expect(503, "GET /", keyA)
		a.handle = status(404)
		expect.Equal(t, "quota after a 503", remaining(a.expect(404, "GET /", keyA)), "9")
		expect.Equal(t, "quota after a 404", remaining(a.expect(404, "GET /", keyA)), "8")
		a.expect(429, "GET /", keyA)
	})
}

func TestConcurrentLimitFreesAsRequestsEnd(t *testing.T) {
	story(t, plan("{name: busy, concurrent: 2}"), func(t *testing.T, a *app) {
		a.handle = func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }
		go a.expect(200, "GET /", keyA)
		go a.expect(200, "GET /", keyA)
		synctest.Wait()
		expect.Equal(t, "in flight", a.Stats().InFlight, 2)
		a.expect(429, "GET /", keyA)
		time.Sleep(time.Second)
		synctest.Wait()
		a.expect(200, "GET /", keyA)
	})
}

const lockout = `
plans: {p: {}}
routes:
  - match: POST /stores/{store}/lookup
    public: true
    limits: [{name: lock, requests: 3, per: 15m, by: ["path:store", "json:order"], count: [404], lockout: 30m}]
`

func TestLockoutCountsFailuresPerSubject(t *testing.T) {
	story(t, lockout, func(t *testing.T, a *app) {
		expect.Equal(t, "successes", a.passes(10, `POST /stores/1/lookup {"order":1001}`), 10)
		a.handle = status(404)
		for _, order := range []string{`1001`, `"1001"`, `1.001e3`} {
			a.expect(404, `POST /stores/1/lookup {"order":`+order+`}`)
		}
		a.handle = nil
		expect.Equal(t, "the wait", a.expect(429, `POST /stores/1/lookup {"order":1001}`).Header().Get("Retry-After"), "1800")
		a.expect(400, `POST /stores/1/lookup?order=1001 {"order":7}`)
		a.expect(200, `POST /stores/11/lookup {"order":1}`)
		a.expect(200, `POST /stores/2/lookup {"order":1001}`)
		time.Sleep(30 * time.Minute)
		a.expect(200, `POST /stores/1/lookup {"order":1001}`)
	})
}

func TestRepeatedValuesDodgeNoLimit(t *testing.T) {
	story(t, plan(`{name: m, requests: 1, per: 1m, by: ["header:X-Tenant", "query:shop"]}`), func(t *testing.T, a *app) {
		a.expect(200, "GET /?shop=1", keyA, "X-Tenant: t")
		a.expect(429, "GET /?shop=1&%73hop=%31", keyA, "X-Tenant: t", "X-Tenant: t")
		a.expect(400, "GET /?shop=1", keyA, "X-Tenant: fresh", "X-Tenant: t")
		for _, query := range []string{"shop=2&shop=1", "shop=2&SHOP=1", "x=2;shop=1", "shop=1%"} {
			a.expect(400, "GET /?"+query, keyA, "X-Tenant: t")
		}
		a.expect(200, "GET /?shop=t", keyA, "X-Tenant: 1", "X_Tenant: t", "Connection: X-Tenant")
		expect.Equal(t, "headers passed on", fmt.Sprint(a.last.Load().Header), "map[Weir-Account:[acme] Weir-Key-Id:[a] X-Tenant:[1]]")
		a.expect(200, "GET /", keyA)
		a.expect(429, "GET /?shop=", keyB, "X-Tenant: ")
	})
}

func TestPersonHeaderNeedsATrustedProxy(t *testing.T) {
	src := plan("{name: m, requests: 1, per: 1m, by: [account, person]}") + `
trusted_proxies: [10.0.0.1/32]
identify: {person: "header:X-Person"}`
	story(t, src, func(_ *testing.T, a *app) {
		a.expect(200, "GET /", keyA, "X-Person: 1")
		a.expect(429, "GET /", keyA, "X-Person: 2")
		a.expect(200, "GET /", keyA, "X-Person: 2", "Peer: 10.0.0.1:1")
		a.expect(429, "GET /", keyB, "X-Person: 2", "Peer: 10.0.0.1:1")
		a.expect(200, "GET /", keyC, "X-Person: 2", "Peer: 10.0.0.1:1")
	})
}

func TestFloodGetsExactlyTheLimit(t *testing.T) {
	a := alone(t, plan("{name: hour, requests: 500, per: 1h, by: account}", "{name: key, requests: 400, per: 1h}"))
	var passed atomic.Int64
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() { passed.Add(int64(a.passes(200, "GET /", []string{keyA, keyB}[i%2]))) })
	}
	clients.Wait()
	expect.Equal(t, "passed", passed.Load(), 500)
	s := a.Stats()
	expect.Equal(t, "admitted, refused and in flight", fmt.Sprint(s.Admitted, s.Refused, s.InFlight), "500 1100 0")
}

func TestOneKeyFromSeveralAddressesAtOnce(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 50, per: 1h, by: ip}"))
	var clients sync.WaitGroup
	for _, peer := range []string{"192.0.2.1:1", "192.0.2.2:1", "[2001:db8::1]:1", "::ffff:192.0.2.3", "::ffff:192.0.2.4"} {
		clients.Go(func() { expect.Equal(t, peer, a.passes(200, "GET /", keyA, "Peer: "+peer), 50) })
	}
	clients.Wait()
}
