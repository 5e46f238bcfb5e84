package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmeter/weir/pkg/policy"
)

func TestEachMistakeIsOneFault(t *testing.T) {
	const two = "routes:\n- match: /a\n  limits: [{name: l, requests: 1, per: 1s}]\n"
	for _, c := range []struct{ src, want string }{
		{"# nothing\n", "1: the policy is empty"},
		{"- a", "1: the policy: want a mapping"},
		{"plans: {}\n---\nplans: {}", "2: a second YAML document"},
		{"plans:\n  a: {}\n\tb: {}", "3: invalid YAML"},
		{"routes:\n- {match: GET /a/{id}}", "2: invalid YAML: did not find expected ',' or '}'; inside {...}"},
		{"plans: {}\n# caf\xe9 x\n", "2: invalid YAML: invalid trailing UTF-8"},
		{"plans:\n\ta: {}", "indent with spaces"},
		{"```yaml\nplans: {}\n```", "Markdown fence"},
		{"identify:\n  key:\u00a0bearer\n  forward: true", "no-break space"},
		{"plans: *nothing", "1: invalid YAML: unknown anchor"},
		{"close_after: !env 1h", "1: the tag"},
		{"plans:\n  a: {}\n  a: {}", `3: duplicate key "a": it is already on line 2`},
		{"\nPlans: {}", `2: unknown field "Plans" in the policy; did you mean "plans"?`},
		{"plans: {a b: {}}", `plan name "a b"`},
		{"plans: {a: {limits: {name: l}}}", "limits: want a list"},
		{"plans: {a: {limits: [60]}}", "limits: want a mapping"},
		{"identify: {key: [header: X]}", `write "header:X"`},
		{"identify: {key: header}", "header needs a name"},
		{"identify: {key: 'header:a b'}", "not a valid header name"},
		{"identify: {key: []}", "the list is empty"},
		{"identify: {key: 'path:k'}", "no route has the wildcard {k}"},
		{"identify: {person: 'header:Weir-User'}", "Weir-* headers are dropped"},
		{"identify: {forward: maybe}", "the choices are false, true"},
		{"trusted_proxies: [localhost]", "not an address"},
		{"unbilled: [600]", "not a status"},

		{withLimit("per: 1s"), "needs one of requests"},
		{withLimit("requests: 1"), `needs "per"`},
		{withLimit("requests: 1, cu: 1, per: 1s"), "cu cannot be given together with requests"},
		{withLimit("requests: , per: 1s"), "requests: the value is missing"},
		{withLimit("requests: 1.5, per: 1s"), "whole number"},
		{withLimit("requests: 1.000, per: 1s"), "whole number"},
		{withLimit("requests: '1,000', per: 1s"), "not a number"},
		{withLimit("requests: 1e999999999, per: 1s"), "not a number"},
		{withLimit("requests: -1, per: 1s"), "must be from 0"},
		{withLimit("requests: 1000000000000001, per: 1s"), "must be from 0"},
		{withLimit("cu: 1, per: mnth"), `did you mean "month"?`},
		{withLimit("cu: 1, per: 60"), "write a number and a unit"},
		{withLimit("cu: 1, per: 1M"), "not a duration"},
		{withLimit("cu: 1, per: 999us"), "from 1ms to 366d"},
		{withLimit("cu: 1, per: 367d"), "from 1ms to 366d"},
		{withLimit("cu: 1, per: 1s, window: slidng"), `did you mean "sliding"?`},
		{withLimit("cu: 1, per: 1s, burst: 2"), "window: bucket"},
		{withLimit("cu: 1, per: 1s, window: bucket, burst: 0"), "at least 1"},
		{withLimit("cu: 1, per: day, window: fixed"), "does not apply to a quota"},
		{withLimit("concurrent: 1, per: 1s"), "does not apply to a concurrent"},
		{withLimit("cu: 1, per: 1s, count: [404]"), "only for a limit on requests"},
		{withLimit("requests: 1, per: day, lockout: 1m"), "only for a sliding or fixed"},
		{withLimit("requests: 1, per: 1s, window: bucket, lockout: 1m"), "only for a sliding or fixed"},
		{withLimit("cu: 1, per: 1s, by: acount"), `did you mean "account"?`},
		{withLimit("cu: 1, per: 1s, by: [ip, ip]"), "listed twice"},
		{withLimit("cu: 1, per: 1s, by: [ip, global]"), "cannot be listed with others"},
		{withLimit("cu: 1, per: 1s, by: 'json:a..b'"), "empty step"},
		{withLimit("cu: 1, per: 1s, by: 'path:id'"), "no route has the wildcard {id}"},
		{withLimit("cu: 1, max: 1, per: 1s"), "only for a limit on a meter"},
		{withLimit("meter: request, max: 1, per: day"), `no meter named "request"; did you mean "requests"?`},
		{withLimit("meter: m, max: 1, per: day") + "\nmeters: {m: {event: e, unique: u}}", "sums or counts"},
		{withLimit("meter: m, max: 1, per: day, by: key") + "\nmeters: {m: {event: e}}", "only count by account"},
		{withLimit("meter: refused, max: 1, per: day"), "refusals cannot be limited"},
		{withLimit("meter: m, max: 1, per: day, sync: strict") + "\nmeters: {m: {event: e}}", "cannot be strict"},
		{withLimit("meter: m, max: 2_000_000_000, per: day") + "\nmeters: {m: {event: e, sum: n}}", "give the meter fewer"},
		{"meters: {m: {event: e, sum: n, decimals: 13}}", "from 0 to 12"},
		{withLimit("spend: 1.001"), "more than 2 decimal places"},
		{withLimit("spend: 1e14"), "must be below"},
		{withLimit("spend: 1, per: day"), "per must be month"},
		{"plans: {a: {limits: [{name: l, spend: 1}]}}", "plan that has a price"},
		{"plans: {a: {limits: [{name: l, concurrent: 1}, {name: l, concurrent: 1}]}}", "already has a limit"},

		{two + "- match: /b\n  limits: [{name: l, requests: 2, per: 1s}]", `5: limit "l" is defined differently on line 3`},
		{two + withLimit("requests: 2, per: 1s"), "4: the route limit on line 3"},
		{two + "- {match: /b, limits: [{name: other}]}", `4: no route defines a limit named "other"`},
		{two + "  public: true", `3: limit "l" counts by key or account`},
		{two + "  exempt: true", "3: limits cannot be given on an exempt route"},
		{two + "- match: /a", `4: match "/a": conflicts with the route on line 2`},
		{two + "- match: /A", `4: match "/A" differs only in letter case from the route on line 2`},
		{"routes:\n- match: /a/{x}\n- match: /{y}/b", `3: match "/{y}/b": conflicts with the route on line 2: /{y}/b and /a/{x} both match`},
		{"routes:\n- match: /a/{x}\n  limits: [{name: l, concurrent: 1, by: 'path:y'}]", `3: limit "l" counts by path:y, but "/a/{x}" has no wildcard {y}`},
		{"routes: [{cu: 1}]", `a route needs "match"`},
		{"routes: [{match: '/a/{x'}]", `match "/a/{x": bad wildcard segment`},
		{"routes: [{match: get /a}]", "upper case"},
		{"routes: [{match: GET POST /a}]", "one method"},
		{"routes: [{match: GET/a}]", "a plain space"},
		{"routes: [{match: GET\u00a0/a}]", "a plain space"},
		{"routes: [{match: /" + strings.Repeat("a", 1024) + "}]", "longer than 1024"},
		{"routes: [{match: 'h:80/a'}]", "no scheme, port"},
		{"routes: [{match: /a//b}]", "must not have an empty"},
		{"routes: [{match: /a/*}]", "* is not a wildcard"},
		{"routes: [{match: '/a/:id'}]", "write {id}"},
		{"routes: [{match: '/a?b=1'}]", "query"},
		{"routes: [{match: /a, rewrite: b}]", "starts with /"},
		{"routes: [{match: /a, rewrite: '/{x}'}]", "no such wildcard"},
		{"routes: [{match: /a, rewrite: '/{x'}]", "brace"},
		{"routes: [{match: '/{k}', rewrite: '/a/{k}'}]\nidentify: {key: 'path:k'}", "would pass the key"},
		{"routes: [{match: /a, jsonrpc: {m: {throughput: 1}}}]", `needs "cu"`},

		{"meters: {cu: {event: e}}", "built-in"},
		{"meters: {m: {sum: x}}", `needs "event"`},
		{"meters: {m: {event: e, sum: x, max: x}}", "together with sum"},
		{"plans: {a: {price: {currency: dollars}}}", "ISO 4217"},
		{withCharge("meter: nothing, unit: 1"), "no meter named"},
		{withCharge("meter: cu, unit: $1"), "not a number"},
		{withCharge("meter: cu, unit: 1}, {meter: cu, unit: 2"), "already charged"},
		{withCharge("meter: cu, package: {size: 0, price: 1}"), "above 0"},
		{withCharge("meter: cu, volume: [{up_to: 1, unit: 1}]"), "left out of the last tier"},
		{withCharge("meter: cu, volume: [{unit: 1}, {unit: 1}]"), `needs "up_to"`},
		{withCharge("meter: cu, graduated: [{up_to: 5, unit: 1}, {up_to: 5, unit: 1}, {unit: 1}]"), "above 5"},

		{"refusal: {body: '${retry-after}'}", `did you mean "retry_after"?`},
		{"refusal: {body: 'a ${name'}", "never closes"},
		{"refusal: {body: {'${name}': 1}}", "cannot be in a key"},
		{"refusal: {body: [007]}", "quote it"},
		{"refusal: {headers: {retry-after: 1}}", "Weir sets"},
		{`refusal: {headers: {A: "x\r\nB: y"}}`, "line break"},
		{"refusal: {headers: {A: x, a: y}}", "given twice"},
		{"refusal: {headers: {A: '${name}'}}", "only in the body"},
	} {
		if err := refuse(t, c.src); len(err.Faults) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot  %v\nwant %s", c.src, err, c.want)
		}
	}
}

func TestFaultsComeTogetherInLineOrder(t *testing.T) {
	err := refuse(t, "on_outage: lokal\nroutes: [{match: /a, cu: x}]\nidentify: {kee: bearer}")
	var lines []int
	for _, f := range err.Faults {
		lines = append(lines, f.Line)
	}
	equal(t, "lines", lines, []int{1, 2, 3})
}

func numbered(format string, n int) (text string) {
	for i := range n {
		text += fmt.Sprintf(format, i)
	}
	return text
}

func TestSizeLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range []struct{ src, want string }{
		{strings.Repeat("#", policy.MaxSize+1), "larger than 512 KiB"},
		{bomb, "aliases written out"},
		{"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 100) + "]", "aliases written out"},
		{"a: &a [*a]", "nests deeper"},
		{"a: &a {<<: *a}", "nests deeper"},
		{"a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "nests deeper"},
		{"a: " + strings.Repeat("[", 200_000), "nests deeper"},
		{"a: &a {[]: [" + strings.Repeat("x,", 5000) + "]}\nb: [" + strings.Repeat("*a,", 50) + "]", "aliases written out"},
		{"refusal: {headers: {a: [" + strings.Repeat("x,", 100_000) + "]}}", "refusal is larger than 64 KiB"},
		{"refusal: {body: [&a " + strings.Repeat("x", 40_000) + ", *a]}", "refusal is larger than 64 KiB"},
		{"routes: [{match: '/{a}', rewrite: '/" + strings.Repeat("{a}", 400) + "'}]", "rewrite: the text is longer than 1024 bytes"},
		{"meters: {" + numbered("m%d: {event: e},", 257) + "}", "meters: there may be at most 256"},
		{"meters: {m: {event: e, group_by: [" + numbered("f%d,", 17) + "]}}", "group_by: there may be at most 16"},
		{"meters: {m: {event: e, where: {" + numbered("f%d: 1,", 17) + "}}}", "where: there may be at most 16"},
		{"meters: {m: {event: e, sum: " + strings.Repeat("f", 513) + "}}", "sum: the text is longer than 512 bytes"},
		{"meters: {m: {event: e, where: {" + strings.Repeat("f", 513) + ": 1}}}", "where: the text is longer than 512 bytes"},
		{"routes: [" + strings.Repeat("a,", 5001) + "]", "more than 5000 routes"},
		{"plans: {a: {limits: [" + strings.Repeat("a,", 17) + "]}}", "limits: there may be at most 16"},
		{"unbilled: [" + strings.Repeat("x,\n", 5000) + "]", "not a status"},
		{"on_outage: " + strings.Repeat("x", 100_000), "unknown value"},
	} {
		if err := refuse(t, c.src).Error(); !strings.Contains(err, c.want) || len(err) > 20_000 {
			t.Errorf("%.40s: got %.200s (%d bytes), want %s", c.src, err, len(err), c.want)
		}
	}
}
