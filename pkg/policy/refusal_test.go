package policy_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/policy"
)

var refused = policy.RefusalValues{
	Name: "a\"b\n", Limit: 60, Remaining: 2, Window: 10, RetryAfter: 7, Reset: 1_800_000_007, RequestID: "123",
	Time: time.Unix(1_800_000_000, 5).In(time.FixedZone("", 3600)),
}

func refusalBody(t testing.TB, p *policy.Policy) []byte {
	t.Helper()
	body := p.Refusal.AppendBody(nil, &refused)
	if !json.Valid(body) {
		t.Fatalf("invalid JSON: %s", body)
	}
	return body
}

func TestRefusalTemplate(t *testing.T) {
	p := parse(t, `refusal:
  headers: {x-a: [1, two], content-type: application/vnd.api+json}
  body:
    z: ${limit}
    "q\"": ["${remaining}", "${window}${reset}", "${request_id}", null, True, 1.50, "1", 2026-01-01, {}]
    a: {say: "\\ ${name} in ${retry_after}s, $5", at: "${time}", until: "${reset_time}"}`)
	equal(t, "body", string(p.Refusal.AppendBody([]byte(">"), &refused)),
		`>{"z":60,"q\"":[2,"101800000007","123",null,true,1.50,"1","2026-01-01",{}],`+
			`"a":{"say":"\\ a\"b\n in 7s, $5","at":"2027-01-15T08:00:00Z","until":"2027-01-15T08:00:07Z"}}`)
	equal(t, "headers", p.Refusal.Header, http.Header{"X-A": {"1", "two"}})
	equal(t, "type", p.Refusal.ContentType, "application/vnd.api+json")
	equal(t, "type of a body", example(t, "storefront").Refusal.ContentType, "application/json")

	buf := make([]byte, 0, 1024)
	equal(t, "allocations", testing.AllocsPerRun(100, func() { p.Refusal.AppendBody(buf, &refused) }), 0.0)
}

func TestDefaultRefusalIsAProblem(t *testing.T) {
	p := parse(t, "refusal: {headers: {A: b}}")
	var body map[string]any
	if err := json.Unmarshal(refusalBody(t, p), &body); err != nil {
		t.Fatal(err)
	}
	equal(t, "type", p.Refusal.ContentType, "application/problem+json")
	equal(t, "members", []any{body["status"], body["title"], body["name"], body["retry_after"]},
		[]any{429.0, "Too Many Requests", refused.Name, 7.0})
}

func BenchmarkRefusal(b *testing.B) {
	r := example(b, "plans-with-burst").Refusal
	var buf []byte
	for b.Loop() {
		buf = r.AppendBody(buf[:0], &refused)
	}
}
