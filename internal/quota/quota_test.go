package quota_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const rules = `
meters:
  tokens: {event: request, sum: n}
  minutes: {event: job, sum: minutes}
plans:
  p:
    limits:
      - {name: tokens, meter: tokens, max: 3, per: month}
      - {name: calls, requests: 100, per: month, by: key}
      - {name: minutes, meter: minutes, max: 10, per: month}
      - {name: pace, meter: minutes, max: 1000, per: 1h}
      - {name: address, cu: 1000, per: month, by: ip}
`

// A fleet is `weir up`, a second edge, and a reader of both. The upstream reports the cost that the query names.
type fleet struct {
	*servicetest.Weir
	t        testing.TB
	second   string
	bus      *bus.Bus
	registry *accounts.Registry
	reader   *quota.Reader
	ledger   *ledger.Ledger
}

func start(t testing.TB) *fleet {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Weir-Cost", r.URL.RawQuery) })
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	c := servicetest.Config(t, rules)
	c.Upstream, c.NATSListen, c.NATSToken = upstream.URL, "127.0.0.1:0", natstest.Token
	f := &fleet{Weir: servicetest.Up(t, c, zerolog.Nop()), t: t}

	edge, err := enforcer.New(t.Context(), enforcer.Config{NATS: f.NATS, NATSToken: f.NATSToken, DataDir: t.TempDir(), Logger: new(zerolog.Nop())})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, edge.Close()) })
	second := httptest.NewServer(edge.Middleware(handler))
	t.Cleanup(second.Close)

	b, err := bus.Connect(t.Context(), bus.Options{URL: f.NATS, Token: f.NATSToken})
	expect.NoError(t, err)
	t.Cleanup(b.Close)
	f.registry, err = accounts.OpenRegistry(t.Context(), b, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(f.registry.Close)
	f.ledger, err = ledger.Open(t.Context(), c.ClickHouse, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = f.ledger.Close() })
	f.second, f.bus, f.reader = second.URL, b, quota.NewReader(f.registry.Mirror, b)
	return f
}

func (f *fleet) account(id string) accounts.IssuedKey {
	_, _, err := f.registry.PutAccount(f.t.Context(), accounts.Patch{ID: id})
	expect.NoError(f.t, err)
	key, _, err := f.registry.CreateKey(f.t.Context(), accounts.NewKey{Account: id})
	expect.NoError(f.t, err)
	return key
}

// idle registers accounts with no keys.
func (f *fleet) idle(n int) {
	patches := make([]accounts.Patch, n)
	for i := range patches {
		patches[i].ID = fmt.Sprint("idle", i)
	}
	_, err := f.registry.ImportAccounts(f.t.Context(), patches)
	expect.NoError(f.t, err)
}

// agree waits until the account's live counters and the ledger both give want.
func (f *fleet) agree(id, want string) {
	f.t.Helper()
	var live, recounted, last string
	expect.Eventually(f.t, "the counters and the ledger to give "+want, func() bool {
		now := time.Now()
		standings, err := f.reader.Account(f.t.Context(), f.registry.Account(id), f.registry.ActiveKeys(id, now)[id], now)
		expect.NoError(f.t, err)
		counts, err := f.reader.Recount(f.t.Context(), f.ledger, standings, nil)
		expect.NoError(f.t, err)
		live, recounted = "", ""
		for i, s := range standings[:3] {
			live, recounted = live+fmt.Sprintf("%s=%s ", s.Limit.Name, s.Used), recounted+fmt.Sprintf("%s=%s ", s.Limit.Name, counts[i].Left)
		}
		if seen := "live " + live + "recounted " + recounted; seen != last {
			last = seen
			f.t.Log(seen)
		}
		return live == recounted && strings.TrimSpace(live) == want
	})
}

func TestQuotas(t *testing.T) {
	f := start(t)

	t.Run("fractions reported at one edge stop the next request at another", func(t *testing.T) {
		key := f.account("fractions")
		for range 29 {
			expect.Equal(t, "status", f.Get("/?n=0.1", key.Secret).Status, 200)
		}
		rotated, err := f.registry.RotateKey(t.Context(), key.ID, "", time.Hour)
		expect.NoError(t, err)
		last := f.Get("/?n=0.1", rotated.Secret)
		expect.Equal(t, "the last", fmt.Sprint(last.Status, " of ", last.Header.Get("X-RateLimit-Limit")), "200 of 3")
		f.agree("fractions", "tokens=3 calls=30 minutes=0")
		expect.Eventually(t, "the other edge to refuse", func() bool {
			return servicetest.Call(t, "GET", f.second+"/?n=0", key.Secret, "").Status == 429
		})
		expect.Contains(t, "the refusal", f.Get("/?n=0", key.Secret).Body, `"limit":3,`)
	})

	t.Run("a void gives back what a request took of quotas", func(t *testing.T) {
		book, given := charges.NewBook(f.registry.Mirror), map[meter.CounterID]int64{}
		expect.NoError(t, f.ledger.Scan(t.Context(), ledger.Scan{To: time.Now(), Account: "fractions"}, func(e *ledger.Event) error {
			for _, c := range book.AppendVoidedRequest(nil, &e.Event) {
				given[c.Counter] += c.Amount
			}
			return nil
		}))
		expect.Equal(t, "counters of tokens, of one subject's calls and of one address", len(given), 3)
		r := book.RulesAt(time.Time{})
		tokens, _ := r.Counter(r.Plans["p"].Limit("tokens"), r.Caller("fractions", ""), nil)
		expect.Equal(t, "tokens", given[tokens], -3_000_000)

		job := &charges.Outside{Account: "unregistered", Type: "job", Time: time.Now(), Fields: []events.Field{{Name: "minutes", Value: "1.5"}}}
		expect.Equal(t, "charges of an outside event", len(book.AppendOutside(nil, job)), 2)
		back := book.AppendVoidedOutside(nil, job)
		expect.Equal(t, "what its void gives back", fmt.Sprint(len(back), back[0].Amount), "1 -1500000")
	})

	t.Run("outside events stop requests at every edge until they are voided", func(t *testing.T) {
		key := f.account("jobs")
		statusIs := func(want int) {
			for _, edge := range []string{"http://" + f.Proxy, f.second} {
				expect.Eventually(t, fmt.Sprint("status ", want), func() bool {
					return servicetest.Call(t, "GET", edge+"/?n=0", key.Secret, "").Status == want
				})
			}
		}
		expect.Equal(t, "status", f.Get("/?n=1", key.Secret).Status, 200)
		expect.NoError(t, ledger.PublishEvents(t.Context(), f.bus, []cloudevent.Event{
			{Source: "test", ID: "1", Type: "job", Account: "jobs", Time: time.Now(), Fields: []events.Field{{Name: "minutes", Value: "10.5"}}},
		}))
		f.agree("jobs", "tokens=1 calls=1 minutes=10.5")
		statusIs(429)
		_, _, err := f.ledger.SendVoid(t.Context(), f.bus, ledger.Void{Reason: "test", Account: "jobs", From: time.Now().Add(-time.Hour), To: time.Now()})
		expect.NoError(t, err)
		f.agree("jobs", "tokens=0 calls=0 minutes=0")
		statusIs(200)
		expect.Contains(t, "the search", f.Admin("GET", "/v1/requests?account=jobs", "").Body, "It was voided later.")
	})

	t.Run("those near a limit are found among many accounts", func(t *testing.T) {
		f.idle(700)
		f.Get("/?n=2.4", f.account("near").Secret)
		f.agree("near", "tokens=2.4 calls=1 minutes=0")
		near, total, err := f.reader.Near(t.Context(), time.Now(), decimal.New(8, -1), 10)
		expect.NoError(t, err)
		expect.Equal(t, "near", fmt.Sprint(total, near[0].Account, " ", near[1].Account), "2fractions near")
		_, total, err = f.reader.Near(t.Context(), time.Now(), decimal.Zero, 1)
		expect.NoError(t, err)
		expect.Equal(t, "every quota", total, 700*2+3*3)
	})

	t.Run("the pace of loaded history is taken from its start", func(t *testing.T) {
		f.account("history")
		a := f.registry.Account("history")
		month := a.Calendar.Period(meter.Month, meter.TimeOf(time.Now()))
		expect.NoError(t, ledger.PublishEvents(t.Context(), f.bus, []cloudevent.Event{
			{Source: "test", ID: "2", Type: "job", Account: "history", Time: month.Start.Std(), Fields: []events.Field{{Name: "minutes", Value: "8"}}},
		}))
		f.agree("history", "tokens=0 calls=0 minutes=8")
		now := month.Start.Std().Add(8 * 24 * time.Hour)
		asIf := &accounts.Account{ID: a.ID, Terms: a.Terms, History: []accounts.Version{{Since: now.Add(-time.Hour)}}}
		standings, err := f.reader.Account(t.Context(), asIf, nil, now)
		expect.NoError(t, err)
		expect.Eventually(t, "8 in 8 days leave 2 days", func() bool {
			quota.Backdate(t.Context(), f.ledger, standings)
			return standings[2].RunsOut.Equal(now.Add(48 * time.Hour))
		})
	})

	t.Run("one of two turns counts, and a gap in their numbers can be skipped", func(t *testing.T) {
		ctx, rules := t.Context(), charges.NewBook(f.registry.Mirror).RulesAt(time.Time{})
		next := func() *quota.Turn {
			turn, err := quota.Rebuilding.NextTurn(ctx, f.bus, rules)
			expect.NoError(t, err)
			return turn
		}
		first, second := next(), next()
		expect.NoError(t, first.Adjust(ctx, nil))
		expect.Equal(t, "the second", second.Adjust(ctx, nil), quota.ErrTurnLost)

		taken := events.Batch{Boot: rules.Hasher.Key("", string(quota.Rebuilding)), Seq: 2}
		data, err := taken.Encode()
		expect.NoError(t, err)
		expect.NoError(t, f.bus.PublishBatch(taken.Boot, taken.Seq, data)(ctx))
		expect.NoError(t, quota.SkipTurns(ctx, f.bus, rules))
		expect.Eventually(t, "a turn counts", func() bool { return next().Adjust(ctx, nil) == nil })
	})

	t.Run("a policy or an override that no edge can hold is refused", func(t *testing.T) {
		spend, err := policy.Parse("p", []byte("plans: {p: {price: {currency: USD, base: 5}, limits: [{name: cap, spend: 5}]}}"))
		expect.NoError(t, err)
		expect.Contains(t, "spend", f.Admin("PUT", "/v1/policy", string(spend.Source)).Body, "must be above 5")
		expect.Contains(t, "override", f.Admin("PUT", "/v1/accounts/near", `{"overrides": {"tokens": 1000000001}}`).Body, "from 0 to 1000000000\"")
	})
}
