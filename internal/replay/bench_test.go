package replay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/replay"
)

func BenchmarkReplay(b *testing.B) {
	for _, accounts := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(accounts, "_accounts_of_100_requests"), func(b *testing.B) {
			s := billingtest.Open(b, "plans: {p: {price: {currency: USD, charges: [{meter: cu, unit: 1}]}}}")
			c := replay.Config{Ledger: s.Ledger, Mirror: s.Crowd(accounts, 100), From: time.Now().AddDate(0, -1, -1), To: time.Now()}
			c.Policy = billingtest.Policy(b, "2020-01-01", `
plans:
  p:
    limits: [{name: pace, requests: 100, per: 1m}, {name: monthly, cu: 90, per: month}]
    price: {currency: USD, charges: [{meter: cu, unit: 2}]}`).Policy
			for b.Loop() {
				report, err := replay.Run(b.Context(), c)
				expect.NoError(b, err)
				expect.Equal(b, "newly refused", int(report.NewlyRefused), accounts*10)
			}
		})
	}
}
