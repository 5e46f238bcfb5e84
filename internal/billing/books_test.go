package billing_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const prices = `
plans:
  small: {price: {currency: USD, base: 10, charges: [{meter: cu, unit: 1}]}}
  large: {price: {currency: USD, base: 100, charges: [{meter: cu, included: 10, volume: [{up_to: 20, unit: 0.5}, {unit: 0.125}]}]}}
  euro: {price: {currency: EUR, base: 20, charges: [{meter: cu, package: {size: 7, price: 3}}]}}
`

var request = billingtest.Request

func statement(t *testing.T, s *billingtest.Shop, account, period string) *billing.Statement {
	t.Helper()
	got, err := s.Statement(t.Context(), account, period)
	expect.NoError(t, err)
	return got
}

func summary(s *billing.Statement) string {
	return fmt.Sprintf("%s [%s] %s %s", s.Status, amounts(s.Lines), s.Total, s.Currency)
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func sweep(t testing.TB, s *billingtest.Shop, sweeper *billing.Sweeper, now string) {
	t.Helper()
	s.SetNow(at(now))
	expect.NoError(t, sweeper.Sweep(t.Context()))
}

func TestLateEventsBecomeOneAdjustment(t *testing.T) {
	s := billingtest.Open(t, prices)
	sweeper := &billing.Sweeper{Closer: s.Closer}
	s.Register("a", at("2026-01-01"), accounts.Terms{Plan: "small"})
	s.Record(request("a", "small", at("2026-01-10"), 3))
	sweep(t, s, sweeper, "2026-02-03T23:59:59Z")
	expect.Equal(t, "before close_after", summary(statement(t, s, "a", "2026-01")), "open [10.00 3.00] 13.00 USD")
	sweep(t, s, sweeper, "2026-02-04")
	january := statement(t, s, "a", "2026-01")
	expect.Equal(t, "after it", summary(january), "closed [10.00 3.00] 13.00 USD")

	s.Policies = append(s.Policies, billingtest.Policy(t, "2026-02-01", "plans: {small: {price: {currency: USD, base: 50, charges: [{meter: cu, unit: 9}]}}}"))
	s.Record(slices.Repeat([]events.Event{request("a", "small", at("2026-01-20"), 1)}, 5)...)
	expect.Equal(t, "January", asJSON(statement(t, s, "a", "2026-01")), asJSON(january))
	february := statement(t, s, "a", "")
	expect.Equal(t, "February", summary(february), "open [50.00 0.00 5.00] 55.00 USD")
	expect.Equal(t, "the period adjusted", february.Lines[2].Period, "2026-01")
	expect.Equal(t, "its quantity now", february.Lines[2].Recomputed[1].Quantity, "8")
	expect.Equal(t, "March, while February is open", summary(statement(t, s, "a", "2026-03")), "open [50.00 0.00] 50.00 USD")

	sweep(t, s, sweeper, "2026-03-04")
	expect.Equal(t, "February", summary(statement(t, s, "a", "2026-02")), "closed [50.00 0.00 5.00] 55.00 USD")
	expect.Equal(t, "March", summary(statement(t, s, "a", "2026-03")), "open [50.00 0.00] 50.00 USD")

	_, err := s.Close(t.Context(), "a", "2026-03")
	expect.Equal(t, "closing a period that has not ended is a conflict", errors.Is(err, accounts.ErrConflict), true)

	s.StopWriter()
	s.Publish(request("a", "small", at("2026-03-20"), 1))
	s.SetNow(at("2026-05-01"))
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = s.Close(brief, "a", "2026-03")
	expect.Equal(t, "closing waits for the log", errors.Is(err, billing.ErrBehind), true)
}

func TestWhoIsBilledForWhat(t *testing.T) {
	s := billingtest.Open(t, prices)
	sweeper := &billing.Sweeper{Closer: s.Closer}
	s.Register("upgrade", at("2026-06-01"), accounts.Terms{Plan: "small"})
	s.Register("upgrade", at("2026-06-16"), accounts.Terms{Plan: "large"})
	s.Register("abroad", at("2026-06-01"), accounts.Terms{Plan: "small"})
	s.Register("abroad", at("2026-06-16"), accounts.Terms{Plan: "euro"})
	s.Register("history", at("2026-07-02"), accounts.Terms{Plan: "small"})
	s.Register("paris", at("2026-06-01"), accounts.Terms{Plan: "small", Timezone: "Europe/Paris"})
	var all []events.Event
	for day := range 31 {
		all = append(all, request("paris", "small", at("2026-10-01T21:30:00Z").AddDate(0, 0, day), 1))
	}
	s.Record(append(all,
		request("history", "", at("2026-04-02"), 4),
		request("login", "small", at("2026-06-02"), 2), request("login", "large", at("2026-06-16"), 9),
		request("stranger", "", at("2026-06-02"), 7))...)
	sweep(t, s, sweeper, "2026-07-04")
	expect.Equal(t, "upgrade", summary(statement(t, s, "upgrade", "2026-06")), "closed [5.00 0.00 50.00 0.00] 55.00 USD")
	abroad := statement(t, s, "abroad", "2026-06")
	expect.Equal(t, "two currencies", fmt.Sprint(abroad.Total, abroad.Currency, abroad.Others), "10.00EURmap[USD:5.00]")
	expect.Equal(t, "known from events", summary(statement(t, s, "login", "2026-06")), "closed [5.00 2.00 50.00 2.00] 59.00 USD")
	expect.Equal(t, "history that is still being loaded", statement(t, s, "history", "2026-04").Status, billing.Open)
	expect.Equal(t, "no plan", statement(t, s, "stranger", "2026-06").Lines[0].Kind, billing.Unpriced)
	_, err := s.Statement(t.Context(), "nobody", "2026-06")
	expect.Equal(t, "an unknown account is not found", errors.Is(err, accounts.ErrNotFound), true)

	s.Register("stranger", at("2026-07-04T01:00:00Z"), accounts.Terms{Plan: "small"})
	s.Record(request("login", "large", at("2026-06-20"), 2))
	sweep(t, s, sweeper, "2026-07-08")
	expect.Equal(t, "once registered", summary(statement(t, s, "stranger", "2026-06")), "closed [10.00 7.00] 17.00 USD")
	expect.Equal(t, "history", summary(statement(t, s, "history", "2026-04")), "closed [10.00 4.00] 14.00 USD")
	expect.Equal(t, "unused history", statement(t, s, "history", "2026-05").Status, billing.Open)

	sweep(t, s, sweeper, "2026-08-04")
	expect.Equal(t, "an adjustment with no more use", summary(statement(t, s, "login", "2026-07")), "closed [1.00] 1.00 USD")
	s.Register("login", at("2026-08-05"), accounts.Terms{Plan: "euro", Anchor: "2026-01-16"})
	expect.Equal(t, "registering moves no closed period", summary(statement(t, s, "login", "2026-08")), "open [9.68 0.00] 9.68 EUR")

	var days int
	var length time.Duration
	for q, err := range s.Quantities(t.Context(), billing.Selection{Period: "2026-10"}, ledger.Day) {
		if expect.NoError(t, err); q.Meter == ledger.CU {
			days, length = days+1, length+q.End.Sub(q.Start)
		}
	}
	expect.Equal(t, "October in Paris", fmt.Sprint(days, length), "31 745h0m0s")
}

// Three closers race, and the ledger loses closings as if their writers had crashed before copying them.
func TestStatementsPlusAdjustmentsEqualAFreshComputation(t *testing.T) {
	s, random := billingtest.Open(t, prices), rand.New(rand.NewPCG(6, 1))
	options, err := clickhouse.ParseDSN(s.DSN)
	expect.NoError(t, err)
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	defer conn.Close()

	first, names := at("2026-01-20"), []string{"small", "large", "euro"}
	plans, calendars := map[string][]billing.DatedPlan{}, map[string]*billing.Calendar{}
	for i := range 4 {
		id, history := fmt.Sprint("a", i), []accounts.Version(nil)
		for since := first; len(history) < 3; since = since.Add(time.Duration(random.Int64N(int64(40 * 24 * time.Hour)))) {
			terms := accounts.Terms{Plan: names[random.IntN(3)], Timezone: []string{"UTC", "Asia/Kathmandu"}[i%2], Anchor: []string{"", "2026-01-15"}[i/3*random.IntN(2)]}
			s.Register(id, since, terms)
			history, plans[id] = append(history, accounts.Version{Since: since, Terms: terms}), append(plans[id], billing.DatedPlan{Since: since, Plan: terms.Plan})
		}
		calendars[id] = calendar(t, history...)
	}
	var all []events.Event
	var read []billing.PlacedStatement
	var cursor ledger.StatementPlace
	sweepers := []*billing.Sweeper{{Closer: s.Closer}, {Closer: s.Closer}, {Closer: s.Closer}}
	for step, now := range []string{"2026-02-20", "2026-03-20", "2026-04-20", "2026-05-20"} {
		s.SetNow(at(now))
		for range 60 {
			when := first.Add(time.Duration(random.Int64N(int64(at(now).Sub(first)))))
			all = append(all, request(fmt.Sprint("a", random.IntN(4)), "", when, random.Int64N(9)))
		}
		s.Record(all[60*step:]...)
		var racing sync.WaitGroup
		for _, sweeper := range sweepers[:1+2*(step%2)] {
			racing.Go(func() {
				if err := sweeper.Sweep(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		for {
			some, err := s.ClosedAfter(t.Context(), cursor, 3)
			if expect.NoError(t, err); len(some) == 0 {
				break
			}
			read, cursor = append(read, some...), some[len(some)-1].Place
		}
		if step == 1 {
			expect.NoError(t, conn.Exec(t.Context(), "TRUNCATE TABLE statements"))
		}
	}

	billed, fresh, adjusted := map[string]decimal.Decimal{}, map[string]decimal.Decimal{}, 0
	add := func(to map[string]decimal.Decimal, id string, lines []billing.Line) {
		for _, l := range lines {
			key := id + " " + l.Period + " " + l.Currency
			to[key] = to[key].Add(decimal.RequireFromString(l.Amount))
			if l.Kind == billing.Adjustment {
				adjusted++
			}
		}
	}
	for _, closed := range read {
		id := closed.Account
		expect.Equal(t, "a closed statement", asJSON(statement(t, s, id, closed.Period)), asJSON(closed.Statement))
		add(billed, id, closed.Lines)
		add(fresh, id, billing.Rate(calendars[id].At(closed.Start), plans[id], s.Policies).Lines(id, func(r billing.Reading) (sum decimal.Decimal) {
			for _, e := range all {
				if e.Account == id && e.Time >= r.From.UnixNano() && e.Time < r.To.UnixNano() {
					sum = sum.Add(decimal.NewFromInt(e.CU))
				}
			}
			return sum
		}))
	}
	for id, c := range calendars {
		var got, want []string
		for p := c.At(first); p.End.Before(at("2026-05-17")); p = c.At(p.End) {
			want = append(want, p.Name)
		}
		for _, closed := range read {
			if closed.Account == id {
				got = append(got, closed.Period)
			}
		}
		expect.Equal(t, "the periods that the cursor gave", fmt.Sprint(got), fmt.Sprint(want))
	}
	expect.Equal(t, "billed", fmt.Sprint(billed), fmt.Sprint(fresh))
	expect.Equal(t, "there were adjustments", adjusted > 5, true)
}

func TestQuotasOfAnEndedPeriodComeFromTheLedger(t *testing.T) {
	s := billingtest.Open(t, "plans: {p: {limits: [{name: calls, requests: 10, per: month}, {name: units, cu: 50, per: month}, {name: pace, cu: 5, per: 1s}]}}")
	s.Register("a", at("2026-05-01"), accounts.Terms{Plan: "p", Overrides: map[string]int64{"units": 70}})
	s.Register("a", at("2026-07-01"), accounts.Terms{Plan: "p"})
	failed := events.Event{Time: at("2026-06-03").UnixNano(), Account: "a", Status: 503}
	s.Record(failed, request("a", "p", at("2026-06-02"), 9), request("a", "p", at("2026-07-01"), 1))
	s.SetNow(at("2026-07-02"))
	var got []string
	for q, err := range s.EndedQuotas(t.Context(), billing.Selection{Period: "2026-06"}) {
		expect.NoError(t, err)
		got = append(got, fmt.Sprint(q.Limit, " ", q.Used, "/", q.Max))
	}
	expect.Equal(t, "June", fmt.Sprint(got), "[calls 1/10 units 9/70]")
}
