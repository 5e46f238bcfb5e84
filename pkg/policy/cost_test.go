package policy_test

import (
	"strings"
	"testing"

	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func quote(cu, throughput int64, calls int, call string) policy.Quote {
	return policy.Quote{Cost: policy.Cost{CU: cu, Throughput: throughput}, Calls: calls, Batch: call == "batch", Call: call}
}

func TestQuote(t *testing.T) {
	m := match(t, example(t, "compute-units"), "POST /rpc")
	for body, want := range map[string]policy.Quote{
		``:                                      quote(20, 20, 1, ""),
		`{"id":1}`:                              quote(20, 20, 1, "other"),
		`{"method":"unlisted"}`:                 quote(20, 20, 1, "other"),
		`{"method":"eth_chainId"}`:              quote(0, 0, 1, "eth_chainId"),
		`{"method":"eth_\u0063all"}`:            quote(26, 26, 1, "eth_call"),
		`{"method":"ETH_CHAINID"}`:              quote(20, 20, 1, "other"),
		`{"method":"\t eth_getlogſ\u00a0"}`:     quote(60, 60, 1, "other"),
		`{"method":"eth_getLogs\u0000x"}`:       quote(60, 60, 1, "other"),
		`{"method":"Debug_traceTransaction"}`:   quote(40, 1000, 1, "other"),
		`[{"method":"eth_call"}]`:               quote(26, 26, 1, "batch"),
		`[{"method":"eth_call"},{"method":""}]`: quote(46, 46, 2, "batch"),
	} {
		got, err := m.Quote([]byte(body))
		equal(t, body, []any{got, err}, []any{want, nil})
	}
	if _, err := m.Quote([]byte(`{"method":"eth_chainId","METHOD":"eth_getLogs"}`)); err == nil {
		t.Error("a body with two readings was priced")
	}
}

func TestQuoteTakesTheDearerRoute(t *testing.T) {
	m := match(t, parse(t, "routes: [{match: /, cu: 30}, {match: /rpc, jsonrpc: {m: {cu: 2, throughput: 40}}}]"), "POST /RPC")
	got, err := m.Quote([]byte(`[{"method":"m"},{"method":"m"}]`))
	equal(t, "quote", []any{got, err, m.JSONRPC, m.ReadsBody}, []any{quote(30, 80, 2, "batch"), nil, true, true})
}

func batchOf(n int) []byte {
	const call = `{"jsonrpc":"2.0","id":1,"method":"eth_call","params":[{"to":"0xd46e8dd67c5d32be8058bb8eb970870f07244567"},"latest"]}`
	return []byte("[" + strings.Repeat(call+",", n-1) + call + "]")
}

func TestQuoteDoesNotOverflow(t *testing.T) {
	m := match(t, parse(t, "routes: [{match: /, jsonrpc: {eth_call: 1e15}}]"), "POST /")
	got, err := m.Quote(batchOf(10_000))
	equal(t, "quote", []any{got, err}, []any{quote(meter.MaxAmount, meter.MaxAmount, 10_000, "batch"), nil})
}

func BenchmarkQuote(b *testing.B) {
	m := match(b, example(b, "compute-units"), "POST /rpc")
	for name, body := range map[string][]byte{"1": batchOf(1), "1000": batchOf(1000), "10000": batchOf(10_000)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, err := m.Quote(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
