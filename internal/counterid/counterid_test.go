package counterid_test

import (
	"testing"

	"github.com/weirmeter/weir/internal/counterid"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func name(t *testing.T, secret, limit string) meter.CounterID {
	p, err := policy.Parse("test.yaml", []byte("plans: {p: {limits: [{"+limit+"}]}}"))
	if err != nil {
		t.Fatal(err)
	}
	h := counterid.NewHasher([]byte(secret))
	return h.Limit(p.Limits[0]).Counter([]uint64{h.Key("acme", "key_1")})
}

func TestWhatNamesACounter(t *testing.T) {
	const base = "name: a, requests: 1, per: 1m"
	want := name(t, "secret", base)
	// Stored quotas are found by this id, so no release may change it.
	if want != 0x1d7fe8cc9cc47f8a {
		t.Errorf("the id is %#x", want)
	}
	for limit, same := range map[string]bool{
		"name: a, requests: 9, per: 1h, window: fixed":  true,
		"name: a, requests: 9, per: day, by: key":       true,
		"name: b, requests: 1, per: 1m":                 false,
		"name: a, cu: 1, per: 1m":                       false,
		"name: a, requests: 1, per: 1m, window: bucket": false,
		"name: a, requests: 1, per: 1m, by: account":    false,
		"name: a, concurrent: 1":                        false,
	} {
		if (name(t, "secret", limit) == want) != same {
			t.Errorf("{%s} shares the counter: want %t", limit, same)
		}
	}
	if name(t, "other", base) == want {
		t.Error("the id does not depend on the secret")
	}
	if h := counterid.NewHasher(nil); h.Key("ab", "c") == h.Key("a", "bc") {
		t.Error("an account and a key run together")
	}
}
