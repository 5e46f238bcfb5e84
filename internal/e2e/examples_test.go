package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

const (
	ok      = http.StatusOK
	tooMany = http.StatusTooManyRequests
)

// hello matches no route, and so costs 1 CU.
var hello = request{path: "/hello", cu: 1}

func upExample(t *testing.T, name string) *site {
	t.Helper()
	t.Parallel()
	return upWith(t, "../../examples/"+name+".yaml")
}

func times(n int, r request) []request { return slices.Repeat([]request{r}, n) }

// inOneWindow returns a new caller and the answers to its requests, which all fell within one span of the window's
// length. If the machine was too slow for that, another caller tries.
func (s *site) inOneWindow(window time.Duration, plan, overrides string, requests ...request) (c *caller, answers []response) {
	s.t.Helper()
	expect.Eventually(s.t, "the requests fit one window", func() bool {
		c = s.newCaller(plan, overrides)
		began := time.Now()
		answers = c.send(requests...)
		return time.Since(began) < window*9/10
	})
	return c, answers
}

// expectCountdown checks that each answer was a 200 that took one more from the limit.
func expectCountdown(t *testing.T, what string, answers []response, limit int64) {
	t.Helper()
	for i, r := range answers {
		r.expectLimit(t, fmt.Sprint(what, " ", i+1), ok, limit, limit-int64(i+1))
	}
}

func call(method string, cu int64) request {
	return request{path: "/rpc", body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q}`, method), cu: cu}
}

func batch(calls ...request) request {
	r, bodies := request{path: "/rpc"}, []string{}
	for _, c := range calls {
		bodies, r.cu = append(bodies, c.body), r.cu+c.cu
	}
	r.body = "[" + strings.Join(bodies, ",") + "]"
	return r
}

func TestComputeUnitsExample(t *testing.T) {
	s := upExample(t, "compute-units")
	const refusal = `{"code":"TOO_MANY_REQUESTS","message":"Too many compute units. Wait WAIT seconds."}`
	token, getLogs, free := request{path: "/v1/tokens/0xab", cu: 80}, call("eth_getLogs", 60), call("eth_chainId", 0)

	_, answers := s.inOneWindow(time.Second, "starter", "",
		token, call("eth_call", 26), call("unlisted", 20), free, batch(getLogs, getLogs, call("eth_blockNumber", 10)), token, call("eth_getBalance", 20))
	for i, remaining := range []int64{220, 194, 174, 174, 44} {
		answers[i].expectLimit(t, fmt.Sprint("call ", i), ok, 300, remaining)
	}
	answers[5].expectRefusal(t, "80 CU with 44 left", 300, time.Second, refusal)
	answers[6].expectLimit(t, "a cheaper call after the refusal", ok, 300, 24)

	c, answers := s.inOneWindow(time.Second, "starter", "", batch(times(6, getLogs)...), call("eth_sendRawTransaction", 40))
	expect.Equal(t, "a batch of 360 CU", answers[0].status, http.StatusRequestEntityTooLarge)
	expect.Contains(t, "the 413", strings.ToLower(answers[0].body), "split")
	answers[1].expectLimit(t, "a call whose throughput is 250", ok, 300, 50)
	expect.Equal(t, "what that call is billed", c.used(), usage{requests: 1, cu: 40})

	c, answers = s.inOneWindow(time.Second, "starter", "", call("debug_traceTransaction", 40), getLogs)
	answers[0].expectLimit(t, "a call of 1,000 in an empty window", ok, 300, 0)
	answers[1].expectRefusal(t, "a call in debt", 300, 4*time.Second, refusal)
	if wait := answers[1].retryAfter(); wait < 3 {
		t.Errorf("a debt of 700 at 300 a second is repaid in %d s", wait)
	}
	time.Sleep(time.Duration(answers[1].retryAfter()) * time.Second)
	expect.Equal(t, "after Retry-After", c.one(getLogs).status, ok)

	c = s.newCaller("business", `"monthly": 200`)
	c.one(token).expectLimit(t, "a larger plan", ok, 3000, 2920)
	expect.Equal(t, "an upstream's failure, which is not billed", c.one(request{path: token.path + "?status=502"}).status, http.StatusBadGateway)
	expect.Equal(t, "another key of the account", c.withNewKey().one(token).status, ok)
	c.one(token).expectRefusal(t, "past the account's quota", 200, 31*24*time.Hour, refusal)

	s.expectLedger()
	byCall, requests := s.meter("cu", "call"), s.meter("requests", "call")
	for name, cu := range map[string]int64{"eth_call": 26, "other": 20, "debug_traceTransaction": 40} {
		expect.Equal(t, "the CU of "+name, byCall[name], cu*max(requests[name], 1))
	}
}

func TestDailyQuotaExample(t *testing.T) {
	s := upExample(t, "daily-quota")
	refusal := func(r response, limit string) string {
		stamp := decode[struct{ Timestamp string }](t, r).Timestamp
		_, err := time.Parse(time.RFC3339, stamp)
		expect.NoError(t, err)
		return fmt.Sprintf(`{"success":false,"error":"Rate limit exceeded","message":"This key has reached its %s limit.","timestamp":%q}`, limit, stamp)
	}

	c, answers := s.inOneWindow(time.Second, "standard", "", hello, hello)
	answers[0].expectLimit(t, "the first request", ok, 50, 49)
	answers[1].expectRefusal(t, "the second in a second", 1, time.Second, refusal(answers[1], "second"))
	time.Sleep(time.Second)
	c.one(hello).expectLimit(t, "a second later", ok, 50, 48)

	c = s.newCaller("standard", `"second": 1000`)
	expectCountdown(t, "request", c.send(times(50, hello)...), 50)
	refused := c.one(hello)
	refused.expectRefusal(t, "the 51st", 50, 12*time.Hour, refusal(refused, "daily"))
	zone, err := time.LoadLocation(noonZone)
	expect.NoError(t, err)
	year, month, day := time.Now().In(zone).Date()
	expect.Equal(t, "the reset, at the account's midnight", refused.reset(), time.Date(year, month, day+1, 0, 0, 0, 0, zone).Unix())
	c.withNewKey().one(hello).expectLimit(t, "another key of the account", ok, 50, 49)
	s.expectLedger()
}

func TestFlatPerKeyExample(t *testing.T) {
	s := upExample(t, "flat-per-key")
	round := []request{{path: "/api/v1/generate", body: "{}", cu: 500}, {path: "/api/v1/jobs/7", cu: 1}, {path: "/api/v1/projects", cu: 1}}
	c, answers := s.inOneWindow(time.Minute, "any", "", append(slices.Repeat(round, 20), hello)...)
	expectCountdown(t, "request", answers[:60], 60)
	expect.Equal(t, "the upstream's body", answers[0].body, "hello")
	expect.Equal(t, "the account that the upstream saw", answers[0].header.Get("Seen-Account"), c.account)
	expect.Equal(t, "the key that the upstream saw", answers[0].header.Get("Seen-Key"), "")
	answers[60].expectRefusal(t, "the 61st", 60, time.Minute,
		`{"error":"Rate limit exceeded","reason":"This key has used its 60 requests for the minute.","retryAfter":WAIT}`)
	expect.Equal(t, "what the key used", c.used(), usage{requests: 60, refused: 1, cu: 20 * 502})

	for _, secret := range []string{"", c.secret} {
		r, err := request{path: "/status", bearer: secret}.send(s.edges[0].proxy)
		expect.NoError(t, err)
		expect.Equal(t, "the exempt route", r.status, ok)
		expect.Equal(t, "its limit", r.limit(), -1)
	}
	for _, secret := range []string{"", "unknown"} {
		expect.Equal(t, "with no valid key", (&caller{site: s, secret: secret}).one(hello).status, http.StatusUnauthorized)
	}
	c.withNewKey().one(hello).expectLimit(t, "another key of the account", ok, 60, 59)
	s.expectLedger()
}

func TestPlansWithBurstExample(t *testing.T) {
	s := upExample(t, "plans-with-burst")
	for _, tier := range []struct {
		plan, overrides        string
		minute, passed, window int64
	}{
		{"free", "", 60, 15, 10},
		{"pro", "", 300, 60, 10},
		{"free", `"burst": 25`, 60, 25, 10},
		{"scale", `"minute": 20`, 20, 20, 60},
	} {
		what, window := tier.plan+" "+tier.overrides, time.Duration(tier.window)*time.Second
		_, answers := s.inOneWindow(window, tier.plan, tier.overrides, times(int(tier.passed)+1, hello)...)
		expectCountdown(t, what, answers[:tier.passed], tier.minute)
		refused := answers[tier.passed]
		body := decode[struct {
			Error     struct{ ResetAt time.Time }
			RequestID string
		}](t, refused)
		refused.expectRefusal(t, what, tier.passed, window, fmt.Sprintf(
			`{"error":{"type":"rate_limit_error","code":"too_many_requests","message":"This key allows %d requests in %d seconds. Try again in WAIT seconds.",`+
				`"retryAfter":WAIT,"resetAt":%q},"requestId":%q}`, tier.passed, tier.window, time.Unix(refused.reset(), 0).UTC().Format(time.RFC3339), body.RequestID))
		if body.RequestID == "" {
			t.Errorf("%s: the refusal has no request id", what)
		}
	}
	s.expectLedger()
}

const storefrontRefusal = `{"error":"too_many_requests","retry_after":WAIT}`

// fillMinute sends requests until one is refused, and checks that its minute on the clock admitted exactly limit. A
// minute that ends meanwhile only makes that take longer. It returns the minute's end.
func (c *caller) fillMinute(what string, limit int64, next func(i int) request) int64 {
	t := c.site.t
	t.Helper()
	admitted := map[int64]int64{}
	for i := range int(4 * limit) {
		r := c.one(next(i))
		if r.admitted() {
			admitted[r.reset()]++
			continue
		}
		r.expectRefusal(t, what, limit, time.Minute, storefrontRefusal)
		expect.Equal(t, what+": admitted in the minute", admitted[r.reset()], limit)
		expect.Equal(t, what+": the reset's second", r.reset()%60, 0)
		expect.Equal(t, what+": the policy's headers", r.header.Get("Access-Control-Allow-Origin")+" "+r.header.Get("Access-Control-Expose-Headers"), "* Retry-After")
		return r.reset()
	}
	t.Fatalf("%s: nothing was refused", what)
	return 0
}

func TestStorefrontExample(t *testing.T) {
	s := upExample(t, "storefront")
	shopper := &caller{site: s}
	from := func(ip string, r request) request {
		r.header, r.cu = headers{"X-Forwarded-For": ip}, 1
		return r
	}

	promise := request{path: "/delivery-promise"}
	shopper.fillMinute("one address", 30, func(int) request { return from("192.0.2.1", promise) })
	shopper.one(from("192.0.2.2", promise)).expectLimit(t, "another address", ok, 30, 29)
	shopper.fillMinute("one IPv6 network", 30, func(i int) request { return from(fmt.Sprintf("2001:db8::%x", i+1), promise) })

	collect := request{path: "/collect", body: "{}"}
	expect.Equal(t, "a route that is not public", shopper.one(collect).status, http.StatusUnauthorized)
	store := s.newCaller("store", "")
	store.fillMinute("a key at one address", 20, func(int) request { return from("192.0.2.3", collect) })
	store = store.withNewKey()
	(&caller{site: s, account: store.account}).fillMinute("a publishable key at many addresses", 50, func(i int) request {
		r := from(fmt.Sprint("198.51.100.", i+1), collect)
		r.header["X-Publishable-Key"] = store.secret
		return r
	})

	as := func(person string) request {
		return request{path: "/admin/orders", header: headers{"X-Person-Id": person}, cu: 1}
	}
	store.fillMinute("one person", 10, func(int) request { return as("1") })
	store.one(as("2")).expectLimit(t, "another person", ok, 10, 9)
	s.newCaller("store", "").one(as("1")).expectLimit(t, "that person's id in another account", ok, 10, 9)

	lookups := 0
	lookUp := func(store, order string, status int) response {
		lookups++
		path := fmt.Sprintf("/stores/%s/returns/lookup?status=%d", store, status)
		return shopper.one(from(fmt.Sprint("203.0.113.", lookups), request{path: path, body: `{"order_number": ` + order + "}"}))
	}
	for _, status := range []int{ok, ok, ok, ok, ok, ok, 404, 403, 404, 403, ok, 404} {
		expect.Equal(t, "a look-up before the lockout", lookUp("a", "1001", status).status, status)
	}
	locked := lookUp("a", `"1001"`, ok)
	locked.expectRefusal(t, "the right answer after five wrong ones", 5, 15*time.Minute, storefrontRefusal)
	if wait := locked.retryAfter(); wait < 13*60 {
		t.Errorf("the lockout lasts %d s", wait)
	}
	expect.Equal(t, "another order", lookUp("a", "1002", ok).status, ok)
	expect.Equal(t, "another store", lookUp("b", "1001", ok).status, ok)
	s.expectLedger()
}
