package stripe_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/stripe"
	"github.com/weirmeter/weir/internal/stripe/stripetest"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

var at = billingtest.At

type fixture struct {
	*billingtest.Shop
	t      *testing.T
	stripe *stripetest.Server
	config stripe.Config
}

func start(t *testing.T, meter string) *fixture {
	f := &fixture{t: t, Shop: billingtest.Open(t, "plans: {p: {}}\nmeters: {gb: {event: request, sum: gb}, peak: {event: request, max: gb}}")}
	f.SetNow(at("2026-06-10T12:30:00Z"))
	f.stripe = stripetest.Start(t, f.Now)
	f.config = stripe.Config{Key: stripetest.Key, URL: f.stripe.URL, Meters: map[string]string{meter: "units"}, Customers: file(t, "account,customer\na,cus_a\n")}
	return f
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "customers.csv")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// push starts afresh each time, as a new process would.
func (f *fixture) push(dryRun bool) string {
	report, err := stripe.NewPusher(f.config, f.Books, f.Bus).Push(f.t.Context(), dryRun)
	if err != nil {
		return err.Error()
	}
	findings := []string{}
	for _, found := range report.Findings {
		findings = append(findings, found.Account+" "+found.Cause+" "+found.Quantity)
	}
	slices.Sort(findings)
	return fmt.Sprintf("%d %q", report.Sent, findings)
}

func use(account, when string, cu int64) events.Event {
	return billingtest.Request(account, "p", at(when), cu)
}

func TestEachHourIsSentOnceAndTheRestIsReported(t *testing.T) {
	t.Parallel()
	f := start(t, "cu")
	f.Record(use("a", "2026-06-09T10:10:00Z", 3), use("a", "2026-06-09T10:50:00Z", 4), use("a", "2026-06-10T12:10:00Z", 5), use("cus_b", "2026-06-01", 1),
		use("a", "2026-04-01", 100), use("a", "2026-05-06T12:00:00Z", 200), use("unmapped", "2026-06-01", 9), use("cus_missing", "2026-06-01", 8))
	const findings = ` ["a too_old 100" "a too_old 200" "cus_missing no_customer 8" "unmapped no_customer 9"]`
	expect.Equal(t, "a dry run", f.push(true), "3"+findings)
	expect.Equal(t, "sent by it", f.stripe.Total("cus_a"), 0)
	f.stripe.Fail("429")
	expect.Equal(t, "a push", f.push(false), "3"+findings)
	expect.Equal(t, "another", f.push(false), "0"+findings)

	f.Record(use("a", "2026-06-09T10:20:00Z", 2))
	expect.Equal(t, "after a late event", f.push(false), "1"+findings)
	hour := at("2026-06-09T10:00:00Z").Unix()
	expect.Equal(t, "its hour", f.stripe.Between("cus_a", hour, hour+1), 9)

	f.SetNow(at("2026-08-01"))
	f.config.Since = at("2026-06-02")
	expect.Equal(t, "once what was sent is old", f.push(false), "0 []")
	expect.Equal(t, "in all", f.stripe.Total("cus_a"), 14)
}

func TestWhatCreditsPaidForIsNotSent(t *testing.T) {
	t.Parallel()
	f := start(t, "cu")
	paid := use("a", "2026-06-09T10:20:00Z", 40)
	paid.Limit = "prepaid:cu"
	f.Record(use("a", "2026-06-09T10:10:00Z", 3), paid)
	expect.Equal(t, "a push", f.push(false), "1 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 3)
}

func TestUnbilledRequestsAreNeitherPricedNorSent(t *testing.T) {
	t.Parallel()
	f := start(t, "requests")
	f.Policies[0] = billingtest.Policy(t, "2020-01-01", perRequest)
	all := slices.Repeat([]events.Event{use("a", "2026-06-09", 1)}, 3)
	all[1].Status, all[2].Status, all[2].Billed = 404, 503, false
	f.Record(all...)
	expect.Equal(t, "a push", f.push(false), "1 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 2)
	s, err := f.Statement(t.Context(), "a", "2026-06")
	expect.NoError(t, err)
	expect.Equal(t, "the total", s.Total, "2.00")
	expect.Contains(t, "the query", s.Lines[0].Query, "Z&filter=status:200&filter=status:404")
}

const perRequest = "plans: {p: {price: {currency: USD, charges: [{meter: requests, unit: 1}]}}}"

func TestAnUnbilledRequestSpendsNoCredits(t *testing.T) {
	t.Parallel()
	f := start(t, "requests")
	f.Policies[0] = billingtest.Policy(t, "2020-01-01", perRequest)
	f.Register("a", at("2026-06-01"), accounts.Terms{Plan: "p"})
	f.TopUp("a", accounts.TopUp{Meter: "requests", Amount: 1, At: at("2026-06-01")})
	all := slices.Repeat([]events.Event{use("a", "2026-06-09", 1)}, 5)
	all[0].Limit, all[0].Status, all[0].Billed = "prepaid:requests", 503, false
	all[1].Limit = "prepaid:requests"
	f.Record(all...)
	expect.Equal(t, "a push", f.push(false), "1 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 3)
	s, err := f.Statement(t.Context(), "a", "2026-06")
	expect.NoError(t, err)
	expect.Equal(t, "quantity, prepaid and total", s.Lines[0].Quantity+" "+s.Lines[0].Prepaid+" "+s.Total, "4 1 3.00")
}

func TestAnEditOfUnbilledLeavesEarlierRequestsAlone(t *testing.T) {
	t.Parallel()
	f := start(t, "requests")
	f.Policies[0] = billingtest.Policy(t, "2020-01-01", perRequest)
	failed := func(when string) events.Event {
		e := use("a", when, 1)
		e.Status = 503
		return e
	}
	f.Record(use("a", "2026-06-02", 1), failed("2026-05-30"), failed("2026-06-02"), failed("2026-06-09T10:10:00Z"))
	expect.Equal(t, "a push", f.push(false), "1 []")
	f.Policies = append(f.Policies, billingtest.Policy(t, "2026-06-09T10:20:00Z", perRequest+"\nunbilled: [429]"))
	f.Record(failed("2026-06-09T10:25:00Z"))
	expect.Equal(t, "a push after the edit", f.push(false), "1 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 2)
	s, err := f.Statement(t.Context(), "a", "2026-06")
	expect.NoError(t, err)
	expect.Equal(t, "lines and total", fmt.Sprint(len(s.Lines), " ", s.Total), "1 2.00")
	expect.Contains(t, "the query", s.Lines[0].Query, "Z&group_by=status")
}

func TestAPushOutlivesItsFirstRawEvents(t *testing.T) {
	t.Parallel()
	f := start(t, "gb")
	f.Register("a", at("2026-01-01"), accounts.Terms{Plan: "p"})
	f.TopUp("a", accounts.TopUp{Meter: "gb", Amount: 40, At: at("2026-01-01")})
	all := []events.Event{use("a", "2026-01-09", 1), use("a", "2026-06-09", 1), use("a", "2026-06-09", 1)}
	for i := range all {
		all[i].Fields = []events.Field{{Name: "gb", Value: "5"}}
	}
	all[2].Limit = "prepaid:gb"
	f.Record(all...)
	expect.NoError(t, f.Ledger.Expire(t.Context(), at("2026-03-01"), ledger.MetersOf(f.Policies[0].Policy)))
	expect.Equal(t, "a push", f.push(false), "1 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 5)
}

func TestOutsideEventsArePrepaidOrBilledAndNeverBoth(t *testing.T) {
	t.Parallel()
	f := start(t, "minutes")
	f.Policies[0] = billingtest.Policy(t, "2020-01-01", `
meters: {minutes: {event: job, sum: n}}
plans:
  payg: {price: {currency: USD, charges: [{meter: minutes, unit: 1}]}}
  prepaid: {prepaid: [minutes]}
  bare: {}`)
	for _, change := range [][2]string{{"2026-06-01", "payg"}, {"2026-06-09T10:20:00Z", "prepaid"}, {"2026-06-09T10:40:00Z", "bare"}} {
		f.Register("a", at(change[0]), accounts.Terms{Plan: change[1]})
	}
	f.TopUp("a", accounts.TopUp{Meter: "minutes", Amount: 1, Sole: "bare", At: at("2026-06-09T10:50:00.5Z")})
	f.Report("a", "job", map[string]string{
		"2026-06-09T10:10:00Z": "1", "2026-06-09T10:30:00Z": "20", "2026-06-09T10:45:00Z": "300", "2026-06-09T10:50:00Z": "4000",
	})
	expect.Equal(t, "a push", f.push(false), "1 []")
	hour := at("2026-06-09T10:00:00Z").Unix()
	expect.Equal(t, "sent", f.stripe.Between("cus_a", hour, hour+1), 301)
	expect.Equal(t, "another", f.push(false), "0 []")

	s, err := f.Statement(t.Context(), "a", "2026-06")
	expect.NoError(t, err)
	var lines []string
	for _, l := range s.Lines {
		lines = append(lines, l.Kind+" "+l.Quantity+" "+l.Amount)
	}
	expect.Equal(t, "the statement", strings.Join(lines, ", "), "prepaid 20 0, prepaid 4000 0, usage 1 1.00")
}

func TestACrashAfterSendingBillsOnce(t *testing.T) {
	t.Parallel()
	f := start(t, "cu")
	var want int64
	for _, c := range []struct {
		fault   string
		wait    time.Duration
		repeats int
	}{{"drop", time.Minute, 1}, {"lose", time.Minute, 1}, {"drop", 72 * time.Hour, 1}, {"lose", 72 * time.Hour, 1}} {
		f.Record(use("a", "2026-06-09T10:00:00Z", 5), use("a", "2026-06-09T11:00:00Z", 1))
		f.stripe.Fail(c.fault)
		if got := f.push(false); !strings.HasPrefix(got, "call Stripe") || strings.Contains(got, stripetest.Key) {
			t.Errorf("the push that fails: %s", got)
		}
		f.Record(use("a", "2026-06-09T10:00:00Z", 2))
		f.SetNow(f.Now().Add(c.wait))
		expect.Contains(t, "the rerun", f.push(false), " []")
		want += 8
		expect.Equal(t, fmt.Sprint("billed after ", c), f.stripe.Total("cus_a"), want)
		expect.Equal(t, "repeats refused", f.stripe.Repeats(), c.repeats)
	}

	f.Record(use("a", "2026-06-09T10:00:00Z", 5))
	f.stripe.Fail("drop")
	f.push(false)
	f.stripe.Add("cus_a", at("2026-06-09T10:30:00Z"), 1000)
	f.SetNow(f.Now().Add(72 * time.Hour))
	expect.Equal(t, "with another sender's event in the hour", f.push(false), `0 ["a uncertain 5"]`)
}

func TestFractionsAreCarriedAndDecreasesSent(t *testing.T) {
	t.Parallel()
	f := start(t, "gb")
	gb := func(when, amount string) events.Event {
		e := use("a", when, 1)
		e.Fields = []events.Field{{Name: "gb", Value: amount}}
		return e
	}
	f.Record(gb("2026-06-09T01:00:00Z", "0.6"), gb("2026-06-09T02:00:00Z", "0.6"), gb("2026-06-09T03:00:00Z", "5"))
	expect.Equal(t, "a push", f.push(false), `2 ["a fraction 0.2"]`)
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 6)

	f.Policies = append(f.Policies, billingtest.Policy(t, "2026-06-10", "plans: {p: {}}\nmeters: {gb: {event: request, sum: gb, where: {model: x}}}"))
	expect.Equal(t, "with the usage gone", f.push(false), "2 []")
	expect.Equal(t, "sent", f.stripe.Total("cus_a"), 0)

	f.Policies = f.Policies[:1]
	for want, change := range map[string]func(*stripe.Config){
		"the key is refused": func(c *stripe.Config) { c.Key = "sk_test_wrong" },
		"must sum raw":       func(c *stripe.Config) { c.Meters = map[string]string{"cu": "calls"} },
		"no active meter":    func(c *stripe.Config) { c.Meters = map[string]string{"cu": "typo"} },
		"do not add up":      func(c *stripe.Config) { c.Meters = map[string]string{"peak": "units"} },
	} {
		broken := *f
		change(&broken.config)
		expect.Contains(t, "the error", broken.push(false), want)
	}
}

func TestTheFileOfCustomers(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffOur customers\r\n\r\nAccount ID;Stripe Customer ID\r\na; cus_a\r\nb;\r\na;cus_a\r\n": "",
		"account,customer\na,cus_a\na,cus_b":  "another customer on line 2",
		"account,customer\na,cus_a\nb,cus_a":  "another account on line 2",
		"account,customer\na,a@example.com":   "not a Stripe id",
		"account,customer\n1.23457E+15,cus_a": "rounded",
	} {
		err := stripe.Config{Key: stripetest.Key, Meters: map[string]string{"cu": "units"}, Customers: file(t, text)}.Check()
		if want == "" {
			expect.NoError(t, err)
		} else if !errors.As(err, new(stripe.SetupError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
