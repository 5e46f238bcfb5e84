package charges_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const plans = `
plans:
  quota: {limits: [{name: daily, cu: 30, per: day}, {name: pace, requests: 5, per: 1s}, {name: monthly, cu: 200, per: month}]}
  shared: {limits: [{name: all, cu: 10, per: day, by: global}]}
  prepaid: {prepaid: cu}
  open: {}
  billed: {price: {currency: USD, charges: [{meter: cu, unit: 1}]}}
  included: {price: {currency: USD, charges: [{meter: cu, included: 5, unit: 1}]}}
`

// A till is one account at one edge.
type till struct {
	rules   *charges.Rules
	edge    *meter.Edge
	account accounts.Account
	now     time.Time
}

func newTill(t *testing.T) *till {
	p, err := policy.Parse("policy", []byte(plans))
	expect.NoError(t, err)
	return &till{rules: charges.Compile(p, []byte("secret")), edge: meter.NewEdge(meter.EdgeConfig{Alone: true}), now: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)}
}

func (s *till) topUp(n int64, sole string) {
	s.account.TopUps = append(s.account.TopUps, accounts.TopUp{Meter: "cu", Amount: n, Sole: sole})
}

// ask returns "ok", "credits", or the name of the limit that refuses.
func (s *till) ask(plan string, cu int64) string {
	who, cost := s.rules.Caller("acme", ""), policy.Cost{CU: cu, Throughput: cu}
	p := charges.Payment{Limits: s.rules.AppendLimits(nil, "", plan)}
	for _, l := range p.Limits {
		id, _ := s.rules.Counter(l, who, new(events.Event))
		p.Claims = append(p.Claims, meter.Claim{Limit: &l.Rule, Counter: id, Cost: l.Amount(cost)})
	}
	d, paid := p.Admit(s.rules.CreditsOf(plan, who, s.account.PursesAt(time.Time{})), cost,
		func(claims []meter.Claim) meter.Decision { return s.edge.Admit(meter.TimeOf(s.now), claims) })
	if refusing, _ := charges.Review(p.Claims, p.Limits, nil); d.Verdict != meter.Admitted {
		return p.Limits[refusing].Name
	} else if charges.Prepaid(paid, "cu") {
		return "credits"
	}
	return "ok"
}

func TestWhenEachKindOfPlanSpendsCredits(t *testing.T) {
	for _, c := range []struct {
		plan, sole string
		credits    int64
		want       string
	}{
		{"quota", "", 10, "ok ok ok credits daily daily"},
		{"quota", "", 99, "ok ok ok credits credits pace"},
		{"shared", "", 99, "ok all all all all all"},
		{"prepaid", "", 0, strings.TrimSpace(strings.Repeat("credits:cu ", 6))},
		{"prepaid", "", 45, "credits credits credits credits credits:cu credits:cu"},
		{"open", "open", 45, "credits credits credits credits credits:cu credits:cu"},
		{"open", "another", 45, "ok ok ok ok ok ok"},
		{"billed", "", 25, "credits credits ok ok ok ok"},
		{"included", "", 25, "ok ok ok ok ok ok"},
	} {
		s := newTill(t)
		if c.credits > 0 {
			s.topUp(c.credits, c.sole)
		}
		var got []string
		for range 6 {
			got = append(got, s.ask(c.plan, 10))
		}
		expect.Equal(t, fmt.Sprint(c.plan, " with ", c.credits), strings.Join(got, " "), c.want)
	}
}

func TestCreditsFollowTheQuotasAndCarryOver(t *testing.T) {
	r, s := rand.New(rand.NewPCG(6, 1)), newTill(t)
	var balance int64
	used, seen := map[string]int64{}, map[string]int{}
	for range 5000 {
		s.now = s.now.Add(time.Second + time.Duration(r.Int64N(int64(6*time.Hour))))
		if r.IntN(20) == 0 {
			n := 1 + r.Int64N(100)
			s.topUp(n, "")
			balance += n
		}
		cost, day, month := 1+r.Int64N(12), s.now.Format(time.DateOnly), s.now.Format("2006-01")
		var want string
		switch {
		case used[day]+cost <= 30 && used[month]+cost <= 200:
			want, used[day], used[month] = "ok", used[day]+cost, used[month]+cost
		case cost <= balance:
			want, balance = "credits", balance-cost
		case used[month]+cost > 200 && (used[day]+cost <= 30 || s.now.AddDate(0, 0, 1).Day() != 1):
			want = "monthly"
		default:
			want = "daily"
		}
		if got := s.ask("quota", cost); got != want {
			t.Fatalf("at %s, %d CU with %d credits: got %s, want %s", s.now, cost, balance, got, want)
		}
		seen[want]++
	}
	expect.Equal(t, "kinds of verdict", len(seen), 4)
}
