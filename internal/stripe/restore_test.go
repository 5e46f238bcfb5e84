package stripe_test

import (
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/stripe"
	"github.com/weirmeter/weir/pkg/events"
)

// restore returns another Weir on the same Stripe, with these events and no record of any push.
func (f *fixture) restore(taken time.Time, kept ...events.Event) *fixture {
	r := start(f.t, "cu")
	r.stripe, r.config = f.stripe, f.config
	r.SetNow(f.Now())
	r.Record(kept...)
	expect.NoError(f.t, stripe.MarkRestored(f.t.Context(), r.Bus, taken, r.Now()))
	return r
}

func TestARestoreBillsNothingTwiceAndTakesNothingBack(t *testing.T) {
	t.Parallel()
	old, taken := start(t, "cu"), at("2026-06-10T11:30:00Z")
	kept := []events.Event{use("a", "2026-05-20T10:00:00Z", 3), use("a", "2026-06-10T11:10:00Z", 5)}
	old.Record(kept...)
	old.Record(use("a", "2026-06-10T11:40:00Z", 4), use("a", "2026-06-10T12:10:00Z", 7))
	expect.Equal(t, "after the backup", old.push(false), "3 []")

	f := old.restore(taken, append(kept, use("a", "2026-06-09T09:00:00Z", 2))...)
	expect.Equal(t, "while Stripe counts", f.push(false), `0 ["a uncertain 10"]`)
	old.SetNow(f.Now().Add(48 * time.Hour))
	f.SetNow(old.Now())
	const surplus = ` ["a surplus -4" "a surplus -7"]`
	expect.Equal(t, "a dry run", f.push(true), "1"+surplus)
	f.stripe.Fail("drop")
	expect.Contains(t, "a push that is cut short", f.push(false), "call Stripe")
	expect.Equal(t, "the rerun", f.push(false), "1"+surplus)
	expect.Equal(t, "another", f.push(false), "0"+surplus)
	expect.Equal(t, "billed", f.stripe.Total("cus_a"), 21)

	f.Record(use("a", "2026-06-10T12:10:00Z", 7), use("a", "2026-06-12T12:00:00Z", 1))
	expect.Equal(t, "with a lost event back, and a new one", f.push(false), `1 ["a surplus -4"]`)
	expect.Equal(t, "billed", f.stripe.Total("cus_a"), 22)
}

func TestAnEventAfterARestoreIsNoRepeat(t *testing.T) {
	t.Parallel()
	old, first := start(t, "cu"), use("a", "2026-06-10T11:10:00Z", 5)
	old.Record(first)
	old.push(false)
	f := old.restore(old.Now(), first, use("a", "2026-06-10T11:20:00Z", 5))
	f.SetNow(f.Now().Add(time.Hour))
	expect.Equal(t, "a push", f.push(false), "1 []")
	expect.Equal(t, "billed", f.stripe.Total("cus_a"), 10)
}

func TestARestoreKeepsFormerCustomersAndLaterDecreases(t *testing.T) {
	t.Parallel()
	f := start(t, "gb")
	gb := func(when string) {
		e := use("a", when, 1)
		e.Fields = []events.Field{{Name: "gb", Value: "5"}}
		f.Record(e)
	}
	for _, c := range []struct{ customer, when string }{{"cus_a", "2026-06-08"}, {"cus_b", "2026-06-09"}} {
		f.config.Customers = file(t, "account,customer\na,"+c.customer)
		gb(c.when)
		expect.Equal(t, "a push", f.push(false), "1 []")
	}
	expect.NoError(t, stripe.MarkRestored(t.Context(), f.Bus, f.Now(), f.Now()))
	f.SetNow(f.Now().Add(time.Hour))
	expect.Equal(t, "after the restore", f.push(false), "0 []")
	f.Policies = append(f.Policies, billingtest.Policy(t, "2026-06-10", "plans: {p: {}}\nmeters: {gb: {event: request, sum: gb, where: {model: x}}}"))
	expect.Equal(t, "with the usage gone", f.push(false), "2 []")
	expect.Equal(t, "billed", f.stripe.Total("cus_a")+f.stripe.Total("cus_b"), 0)
}
