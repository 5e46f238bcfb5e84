package charges_test

import (
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestCreditsPayForAnOutsideEventByItsTime(t *testing.T) {
	p, err := policy.Parse("policy", []byte(`
meters: {jobs: {event: job}}
plans:
  payg: {price: {currency: USD, charges: [{meter: jobs, unit: 1}]}}
  prepaid: {prepaid: [jobs]}`))
	expect.NoError(t, err)
	hour := func(n int) time.Time { return time.Date(2026, 6, 1, n, 0, 0, 0, time.UTC) }
	account := &accounts.Account{ID: "acme", Terms: accounts.Terms{Plan: "prepaid"}, History: []accounts.Version{
		{Since: hour(2).Add(time.Second / 2), Terms: accounts.Terms{Plan: "prepaid"}},
		{Since: hour(4), Terms: accounts.Terms{Plan: "payg"}},
		{Since: hour(6), Terms: accounts.Terms{Plan: "prepaid"}},
	}}
	for name, c := range map[string]struct{ time, received, charges int }{
		"from before registration":               {1, 3, 0},
		"dated to the second of registration":    {2, 3, 1},
		"prepaid, and late for a billed plan":    {3, 5, 1},
		"billed, and late for a plan of credits": {5, 7, 0},
	} {
		e := &charges.Outside{Account: "acme", Type: "job", Time: hour(c.time), Received: hour(c.received)}
		expect.Equal(t, name, len(charges.Compile(p, []byte("secret")).AppendOutside(nil, e, account)), c.charges)
		expect.Equal(t, name+", as billing has it", len(charges.OutsidePrepaid(p, account, e.Time)), c.charges)
	}
}
