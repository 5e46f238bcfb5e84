package cli_test

import (
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestQuotaRequestsAndReplay(t *testing.T) {
	w := up(t)
	w.Admin("PUT", "/v1/accounts/acme", `{"plan": "free"}`)
	w.Admin("POST", "/v1/keys", `{"account": "acme", "secret": "acme-secret-0123456789"}`)
	w.Get("/", "acme-secret-0123456789")
	w.Get("/", "acme-secret-0123456789")
	refused, rejected := w.Get("/", "acme-secret-0123456789"), w.Get("/", "wrong")
	expect.Eventually(t, "the requests to be recorded", func() bool {
		return strings.Count(w.Admin("GET", "/v1/requests", "").Body, `"why"`) == 4 &&
			strings.Contains(w.Admin("GET", "/v1/accounts/acme/quota", "").Body, `"used":"2"`)
	})

	weir(t, "quota acme -o csv", "", 0, `acme,pace,requests,24h,key,key_\w+,2,2,0,20`)
	weir(t, "quota nobody", "", 1, "nobody")
	weir(t, "quota --above 0.5 -o json", "", 0, `"total": 0`)
	weir(t, "quota --above NaN", "", 1, "above")

	weir(t, "requests "+refused.Header.Get("Weir-Request-Id"), "", 0, `Refused by the limit "pace", which allows 2 requests per 24h for each key`)
	weir(t, "requests "+rejected.Header.Get("Weir-Request-Id"), "", 0, `401: its API key was missing, unknown or revoked`)
	weir(t, "requests 0000000000000001", "", 1, "no request with that id")
	weir(t, "requests nonsense", "", 1, "16 hexadecimal digits")
	weir(t, "requests --refused-by pace --outcome refused --status 429 -o csv", "", 0, `^time.*\s+.*,429,.*\s+$`)
	weir(t, "requests --account acme --limit 2", "", 0, "add --after ")

	write(t, "tight.yaml", strings.Replace(policy, "requests: 2", "requests: 1", 1))
	weir(t, "replay --policy tight.yaml", "", 0, `(?s)would refuse 2.*acme +3 +1 +2 +1 +0 .*pace: 1 to 2.*cannot know`)
	weir(t, "replay --policy tight.yaml --from 2026-02-01 --to 2026-01-01", "", 1, "from must be before to")
}
