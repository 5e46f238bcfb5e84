package policy_test

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func parse(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(src))
	if err != nil {
		t.Fatalf("%.2000s\n%v", src, err)
	}
	return p
}

func refuse(t testing.TB, src string) *policy.Error {
	t.Helper()
	_, err := policy.Parse("p.yaml", []byte(src))
	e, ok := errors.AsType[*policy.Error](err)
	if !ok {
		t.Fatalf("%.2000s\ngot %v, want a policy.Error", src, err)
	}
	return e
}

func example(t testing.TB, name string) *policy.Policy {
	t.Helper()
	p, err := policy.Load("../../examples/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func withLimit(fields string) string {
	return "plans: {a: {price: {currency: USD}, limits: [{name: l, " + fields + "}]}}"
}

func withCharge(fields string) string {
	return "plans: {a: {price: {currency: USD, charges: [{" + fields + "}]}}}"
}

func TestDefaults(t *testing.T) {
	p := parse(t, "plans:\n  a:\n")
	equal(t, "source", string(p.Source), "plans:\n  a:\n")
	equal(t, "key", fmt.Sprint(p.Identify.Key), "[bearer header:X-Api-Key]")
	equal(t, "headers", p.Headers, policy.Headers{XRateLimit: true})
	equal(t, "close_after", p.CloseAfter, 72*time.Hour)
	equal(t, "on_outage", p.OnOutage, policy.OutageLocal)
	equal(t, "trusted", p.TrustedProxies.Contains(netip.MustParseAddr("127.0.0.1")), false)
	for status := -1; status < 1000; status++ {
		want := status == 401 || status == 403 || status == 408 || status == 429 || status/100 == 5
		equal(t, fmt.Sprint("unbilled ", status), p.Unbilled.Has(status), want)
	}
}

func TestSettings(t *testing.T) {
	p := parse(t, `
identify: {key: ["query:k", "header:x-key"], forward: yes, person: "header:x-user"}
trusted_proxies: [10.1.2.3/8, "::ffff:192.168.0.0/112", "fe80::1"]
headers: [x-ratelimit, IETF]
unbilled: []
close_after: 7d
on_outage: refuse`)
	equal(t, "identify", fmt.Sprint(p.Identify), "{[query:k header:X-Key] true [header:X-User]}")
	equal(t, "headers", p.Headers, policy.Headers{XRateLimit: true, IETF: true})
	equal(t, "unbilled", p.Unbilled.Has(500), false)
	equal(t, "close_after", p.CloseAfter, 168*time.Hour)
	equal(t, "on_outage", p.OnOutage, policy.OutageRefuse)
	for addr, want := range map[string]bool{
		"10.9.9.9": true, "::ffff:10.9.9.9": true, "192.168.3.4": true, "fe80::1%eth0": true, "11.0.0.1": false, "fe80::2": false,
	} {
		equal(t, addr, p.TrustedProxies.Contains(netip.MustParseAddr(addr)), want)
	}
}

func TestLimitRules(t *testing.T) {
	for _, c := range []struct {
		fields, by string
		want       meter.Limit
	}{
		{"requests: 60, per: 1m", "[key]", meter.Limit{Max: 60, Per: time.Minute}},
		{"requests: 010, per: 1d, window: fixed, by: [person, ip]", "[ip person]", meter.Limit{Kind: meter.Fixed, Max: 10, Per: 24 * time.Hour}},
		{"cu: 1e3, per: 1s, window: bucket, burst: 5, sync: strict", "[key]", meter.Limit{Kind: meter.Bucket, Max: 1000, Per: time.Second, Burst: 5, Strict: true}},
		{"cu: 1_000, per: Day", "[account]", meter.Limit{Kind: meter.Day, Max: 1000, Strict: true}},
		{"cu: 0, per: month, sync: async", "[account]", meter.Limit{Kind: meter.Month}},
		{"cu: 1, per: month, shadow: true", "[account]", meter.Limit{Kind: meter.Month, Max: 1, Shadow: true}},
		{"concurrent: 4, by: global", "[global]", meter.Limit{Kind: meter.Concurrent, Max: 4}},
		{"requests: 5, per: 1m, count: 4xx, lockout: 1h", "[key]", meter.Limit{Max: 5, Per: time.Minute, Lockout: time.Hour, Deferred: true, Strict: true}},
		{"spend: 12.50", "[account]", meter.Limit{Kind: meter.Month, Max: 1250, Afterwards: true}},
		{"meter: jobs, max: 7, per: 1h", "[account]", meter.Limit{Afterwards: true, Max: 7, Per: time.Hour}},
	} {
		l := parse(t, "meters: {jobs: {event: job}}\n"+withLimit(c.fields)).Plans["a"].Limit("l")
		c.want.Dearest = 1
		equal(t, c.fields, l.Rule, c.want)
		equal(t, c.fields, fmt.Sprint(l.By), c.by)
	}
}

func TestDearestCall(t *testing.T) {
	plan := example(t, "compute-units").Plans["starter"]
	equal(t, "rate limit", plan.Limit("throughput").Rule.Dearest, int64(1000))
	equal(t, "quota", plan.Limit("daily").Rule.Dearest, int64(80))
}

func TestRoutesShareALimit(t *testing.T) {
	p := parse(t, `routes:
  - {match: /a, cu: 9, limits: [{name: s}]}
  - {match: /b, cu: 2, limits: [{name: s, cu: 50, per: 1m, by: [ip, key]}]}
  - {match: /c, cu: 3, limits: [{name: s, cu: 50, per: 60s, by: [key, ip]}]}
  - {match: /d, cu: 99}`)
	for _, r := range p.Routes[:3] {
		if len(p.Limits) != 1 || r.Limits[0] != p.Limits[0] {
			t.Fatalf("%s has its own limit", r.Pattern)
		}
	}
	equal(t, "dearest", p.Limits[0].Rule.Dearest, int64(9))
}

func TestOverride(t *testing.T) {
	for _, c := range []struct {
		fields        string
		n, max, burst int64
	}{
		{"requests: 10, per: 1s", 25, 25, 0},
		{"requests: 10, per: 1s", -1, 0, 0},
		{"requests: 10, per: 1s, window: bucket, burst: 50", 20, 20, 100},
		{"requests: 10, per: 1s, window: bucket, burst: 3", 1, 1, 1},
		{"requests: 0, per: 1s, window: bucket, burst: 3", 5, 5, 3},
		{"requests: 1, per: 1s, window: bucket, burst: 1e15", 1 << 62, meter.MaxAmount, meter.MaxAmount},
		{"spend: 10", 30, 3000, 0},
	} {
		rule := parse(t, withLimit(c.fields)).Limits[0].Override(c.n)
		equal(t, c.fields, [2]int64{rule.Max, rule.Burst}, [2]int64{c.max, c.burst})
	}
}

func TestPricesAndMeters(t *testing.T) {
	p := parse(t, `
meters:
  tokens: {event: request, sum: input, where: {tier: 1.50, zip: "01.0", fast: True}, group_by: model}
plans:
  a:
    price:
      currency: jpy
      base: 123456789012.123456789012
      charges:
        - {meter: cu, included: 100, package: {size: 10, price: "0.45"}}
        - {meter: tokens, volume: [{up_to: 5, flat: 50}, {unit: 0.1}]}`)
	equal(t, "meter", *p.Meters["tokens"], policy.Meter{
		Name: "tokens", Event: "request", Aggregate: policy.Sum, Field: "input", GroupBy: []string{"model"}, Decimals: 6,
		Where: map[string]string{"tier": "1.5", "zip": "01.0", "fast": "true"},
	})
	equal(t, "price", fmt.Sprint(*p.Plans["a"].Price),
		"{JPY 0 123456789012.123456789012 [{cu 100 package 0 {10 0.45} []} {tokens 0 volume 0 {0 0} [{5 0 50} {<nil> 0.1 0}]}]}")
}

func TestAliasesAndMerges(t *testing.T) {
	p := parse(t, `plans:
  a: {limits: [&base {name: m, requests: 1, per: 1m}]}
  b: {limits: [{requests: 9, <<: *base}]}
  c: {limits: [*base]}`)
	equal(t, "merged", p.Plans["b"].Limit("m").Rule, meter.Limit{Max: 9, Per: time.Minute, Dearest: 1})
	equal(t, "aliased", p.Plans["c"].Limit("m").Rule, p.Plans["a"].Limit("m").Rule)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := example(t, "storefront")
	src := string(clean.Source)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(src)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, saved := range map[string]string{
		"BOM":        "\uFEFF" + src,
		"CRLF":       strings.ReplaceAll(src, "\n", "\r\n"),
		"blank rows": strings.ReplaceAll(src, "\n", "  \n\n"),
		"markers":    "---\n" + src + "\n---\n",
		"UTF-16":     string(wide),
	} {
		p := parse(t, saved)
		p.Source = clean.Source
		equal(t, name, p, clean)
	}
}

func FuzzParse(f *testing.F) {
	for _, src := range published(f) {
		f.Add([]byte(src))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		p, err := policy.Parse("p.yaml", src)
		if err == nil {
			refusalBody(t, p)
			return
		}
		for _, fault := range err.(*policy.Error).Faults { //nolint:errorlint // Parse promises the type
			if fault.Line < 1 || fault.Cause == "" {
				t.Errorf("fault %+v", fault)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{500, 5000} {
		src := manyRoutes(n)
		b.Run(fmt.Sprint(n, " routes"), func(b *testing.B) {
			for b.Loop() {
				parse(b, src)
			}
		})
	}
}
