package billing_test

import (
	"fmt"
	"testing"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/expect"
)

func TestAnAccountThatFailsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := billingtest.Open(t, prices)
	sweeper := &billing.Sweeper{Closer: s.Closer}
	for _, id := range []string{"a", "b", "c"} {
		s.Register(id, at("2026-01-01"), accounts.Terms{Plan: "small"})
	}
	terms, err := s.Terms(t.Context())
	expect.NoError(t, err)
	zone := &terms.Account("b").History[0].Timezone
	*zone = "Nowhere/Known"
	s.SetNow(at("2026-02-04"))
	expect.Contains(t, "the sweep's error", fmt.Sprint(sweeper.Sweep(t.Context())), `1, of which the first is "b"`)
	expect.Equal(t, "the others", statement(t, s, "a", "2026-01").Status+statement(t, s, "c", "2026-01").Status, billing.Closed+billing.Closed)
	*zone = "UTC"
	sweep(t, s, sweeper, "2026-02-05")
	expect.Equal(t, "once mended", statement(t, s, "b", "2026-01").Status, billing.Closed)
}

func TestExpiredMonthsHoldUpNoLaterStatement(t *testing.T) {
	t.Parallel()
	s := billingtest.Open(t, prices)
	change := at("2026-01-16T10:07:00Z") // Only raw events can split this quarter hour.
	s.Register("a", at("2026-01-01"), accounts.Terms{Plan: "large"})
	s.Register("a", change, accounts.Terms{Plan: "small"})
	s.Record(request("a", "small", change, 3))
	sweep(t, s, &billing.Sweeper{Closer: s.Closer}, "2026-02-04")
	s.Record(request("b", "", change, 1))
	expect.NoError(t, s.Ledger.Expire(t.Context(), at("2026-02-01"), nil))
	s.Policies = append(s.Policies, billingtest.Policy(t, "2026-03-01", `
meters: {newer: {event: request, sum: n}}
plans: {small: {price: {currency: USD, charges: [{meter: newer, unit: 1}]}}}`))
	sweep(t, s, &billing.Sweeper{Closer: s.Closer}, "2026-04-10")
	expect.Equal(t, "February", summary(statement(t, s, "a", "2026-02")), "closed [10.00 0.00] 10.00 USD")
}
