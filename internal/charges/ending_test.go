package charges_test

import (
	"net/http"
	"testing"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestKeepsClaimAgreesWithLeaves(t *testing.T) {
	p, err := policy.Parse("policy", []byte(`
meters:
  calls: {event: request}
plans:
  p:
    price: {currency: USD, charges: [{meter: cu, unit: 1}]}
    limits:
      - {name: pace, requests: 5, per: 1s}
      - {name: throughput, cu: 50, per: 1s, window: bucket}
      - {name: daily, cu: 500, per: day}
      - {name: cap, spend: 100, per: month}
      - {name: failures, requests: 5, per: 1m, count: [404]}
      - {name: open, concurrent: 2}
      - {name: metered, meter: calls, max: 100, per: day}
`))
	expect.NoError(t, err)
	end := charges.Ending{Cost: policy.Cost{CU: 7, Throughput: 3}, Status: http.StatusOK, Billed: true}
	for _, l := range p.Plans["p"].Limits {
		expect.Equal(t, l.Name, charges.KeepsClaim(l), end.Leaves(l) == l.Amount(end.Cost))
	}
}
