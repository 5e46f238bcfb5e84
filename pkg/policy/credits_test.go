package policy_test

import (
	"fmt"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestWhichMetersCanBePrepaid(t *testing.T) {
	const meters = "meters: {tokens: {event: request, sum: n}, peak: {event: request, max: n}, logins: {event: login}}\n"
	for prepaid, want := range map[string]string{
		"[cu, requests, tokens, logins]": "<nil>", "peak": "cannot be prepaid", "refused": "cannot be prepaid",
		"logins, limits: [{name: l, meter: logins, max: 1, per: day}]": "no quota or charge",
		"tokns": `did you mean "tokens"`, "[cu, cu]": "listed twice",
	} {
		_, err := policy.Parse("policy", []byte(meters+"plans: {p: {prepaid: "+prepaid+"}}"))
		expect.Contains(t, prepaid, fmt.Sprint(err), want)
	}
}
