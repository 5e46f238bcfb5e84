package billing_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/expect"
)

var at = billingtest.At

func version(since, zone, anchor string) accounts.Version {
	return accounts.Version{Since: at(since), Terms: accounts.Terms{Timezone: zone, Anchor: anchor}}
}

func calendar(t testing.TB, history ...accounts.Version) *billing.Calendar {
	c, err := billing.NewCalendar(history)
	expect.NoError(t, err)
	return c
}

func amounts(lines []billing.Line) string {
	var all []string
	for _, l := range lines {
		all = append(all, l.Amount)
	}
	return strings.Join(all, " ")
}

func TestPrices(t *testing.T) {
	const tiers = "[{up_to: 5, unit: 7}, {up_to: 10, unit: 6.50}, {unit: 6}]"
	for _, c := range []struct{ currency, charge, quantity, want string }{
		{"USD", "volume: " + tiers, "6", "39.00"},
		{"USD", "volume: " + tiers, "20", "120.00"},
		{"USD", "volume: " + tiers, "5", "35.00"},
		{"USD", "graduated: " + tiers, "6", "41.50"},
		{"USD", "graduated: " + tiers, "20", "127.50"},
		{"USD", "included: 100, package: {size: 100, price: 5}", "201", "10.00"},
		{"USD", "included: 100, package: {size: 100, price: 5}", "200", "5.00"},
		{"USD", "included: 100, package: {size: 100, price: 5}", "40", "0.00"},
		{"USD", "volume: [{up_to: 10, flat: 50}, {unit: 1}]", "0", "50.00"},
		{"USD", "graduated: [{up_to: 10, flat: 50}, {unit: 1, flat: 5}]", "10", "50.00"},
		{"USD", "graduated: [{up_to: 10, flat: 50}, {unit: 1, flat: 5}]", "10.5", "55.50"},
		{"USD", "unit: 9.95", "1", "9.95"},
		{"USD", "unit: 1.005", "1", "1.01"},
		{"USD", "unit: 1", "-3", "0.00"},
		{"USD", "graduated: [{up_to: 1, unit: 0.004}, {unit: 0.004}]", "2", "0.01"},
		{"USD", "unit: 0.01", "123456789012345678901", "1234567890123456789.01"},
		{"JPY", "unit: 0.5", "5", "3"},
		{"KWD", "unit: 0.0005", "1", "0.001"},
	} {
		p := billingtest.Policy(t, "2020-01-01", fmt.Sprintf("plans: {p: {price: {currency: %s, charges: [{meter: cu, %s}]}}}", c.currency, c.charge))
		lines := billing.Price(p.Plans["p"], map[string]decimal.Decimal{"cu": decimal.RequireFromString(c.quantity)})
		expect.Equal(t, c.charge+" of "+c.quantity, amounts(lines), c.want)
	}
}

func TestPeriods(t *testing.T) {
	late := at("2026-06-30T22:30:00Z")
	expect.Equal(t, "London", calendar(t, version("2020-01-01", "Europe/London", "")).At(late).Name, "2026-06")
	expect.Equal(t, "Copenhagen", calendar(t, version("2020-01-01", "Europe/Copenhagen", "")).At(late).Name, "2026-07")

	october := calendar(t, version("2020-01-01", "Europe/Paris", "")).Named("2023-10")[0]
	expect.Equal(t, "hours of October in Paris", october.End.Sub(october.Start), 745*time.Hour)

	anchored := calendar(t, version("2026-01-31", "UTC", "2026-01-31"))
	for _, start := range []string{"2026-01-31", "2026-02-28", "2026-03-31"} {
		expect.Equal(t, "start", anchored.Named(start[:7])[0].Start.Format(time.DateOnly), start)
	}

	moved := calendar(t, version("2026-01-01", "UTC", ""), version("2026-06-10", "UTC", "2026-06-15"))
	expect.Equal(t, "periods of July", len(moved.Named("2026-07")), 2)
	expect.Equal(t, "the second", moved.Named("2026-07.2")[0].Start.Format(time.DateOnly), "2026-07-15")
}

func TestPeriodsTileTimeUnderNamesOfTheirOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	zones := []string{"UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"}
	for range 100 {
		var history []accounts.Version
		for since := at("2026-01-01"); len(history) < 8; since = since.Add(time.Duration(random.IntN(60*24)) * time.Hour) {
			anchor := fmt.Sprintf("2026-01-%02d", []int{1, 1, 2, 15, 30, 31}[random.IntN(6)])
			history = append(history, version(since.Format(time.RFC3339), zones[random.IntN(len(zones))], anchor))
		}
		c, names := calendar(t, history...), map[string]bool{}
		for p := c.At(at("2025-11-01")); p.Start.Before(at("2027-06-01")); {
			known := 1 // What is known when a period starts must already fix it.
			for known < len(history) && !history[known].Since.After(p.Start) {
				known++
			}
			next := c.At(p.End)
			if !p.Start.Before(p.End) || !next.Start.Equal(p.End) || c.At(p.End.Add(-1)) != p || names[p.Name] || billing.CheckPeriod(p.Name) != nil ||
				c.Named(p.Name)[0] != p || calendar(t, history[:known]...).At(p.Start) != p {
				t.Fatalf("%v, then %v, under %v", p, next, history)
			}
			names[p.Name], p = true, next
		}
	}
}

func TestDatedChanges(t *testing.T) {
	const meters = "meters: {seats: {event: seat, max: n}}\n"
	price := func(name, price string) string {
		return fmt.Sprintf("  %s: {price: {currency: USD, %s}}\n", name, price)
	}
	const tiered = "charges: [{meter: cu, graduated: [{up_to: 20, unit: 1}, {unit: 0}]}]"
	for _, c := range []struct {
		name, before, after, second, want string
	}{
		{"a change of plan", price("a", "base: 10, charges: [{meter: cu, unit: 1}]") + price("b", "base: 100, charges: [{meter: cu, unit: 2}]"), "", "b", "5.00 15.00 50.00 30.00"},
		{"included", price("a", "charges: [{meter: cu, included: 20, unit: 1}]") + price("b", "charges: [{meter: cu, included: 100, unit: 1}]"), "", "b", "5.00 0.00"},
		{"another plan's edit", price("a", "base: 10, "+tiered), price("a", "base: 10.0, "+tiered) + price("b", "base: 1"), "a", "10.00 20.00"},
		{"a new base keeps the tiers", price("a", "base: 10, "+tiered), price("a", "base: 20, "+tiered), "a", "5.00 10.00 20.00"},
		{"a level", price("a", "charges: [{meter: seats, included: 10, unit: 1}]"), price("a", "charges: [{meter: seats, included: 10, unit: 3}]"), "a", "10.00 30.00"},
		{"from a free plan", "  a: {}\n" + price("b", "base: 100"), "", "b", "50.00"},
	} {
		policies := []billing.DatedPolicy{billingtest.Policy(t, "2026-01-01", meters+"plans:\n"+c.before)}
		if c.after != "" {
			policies = append(policies, billingtest.Policy(t, "2026-06-16", meters+"plans:\n"+c.after))
		}
		plans := []billing.DatedPlan{{Since: at("2026-06-05"), Plan: "a"}, {Since: at("2026-06-16"), Plan: c.second}}
		onePerDay := func(r billing.Reading) decimal.Decimal { return decimal.NewFromFloat(r.To.Sub(r.From).Hours() / 24) }
		expect.Equal(t, c.name, amounts(billing.Rate(calendar(t).Named("2026-06")[0], plans, policies).Lines("x", onePerDay)), c.want)
	}
}

func TestTheFirstPlanCoversEarlierTimeAndAShortPeriodIsProrated(t *testing.T) {
	policies := []billing.DatedPolicy{
		billingtest.Policy(t, "2026-01-01", "plans: {old: {}}"),
		billingtest.Policy(t, "2026-05-20", "plans: {new: {price: {currency: USD, base: 30}}}"),
	}
	c := calendar(t, version("2026-06-01", "UTC", ""), version("2026-06-10", "UTC", "2026-06-15"))
	for name, want := range map[string]string{"2026-03": "30.00", "2026-05": "30.00", "2026-07": "14.00", "2026-07.2": "30.00"} {
		rating := billing.Rate(c.Named(name)[0], []billing.DatedPlan{{Since: at("2026-06-01"), Plan: "new"}}, policies)
		expect.Equal(t, name, amounts(rating.Lines("x", nil)), want)
	}
}
