package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/webhook"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const source = `
plans:
  capped:
    limits: [{name: cap, spend: 1000}]
    price: {currency: USD, base: 5, charges: [{meter: cu, volume: [{up_to: 100, unit: 1}, {unit: 0.5}]}]}
  daily:
    limits: [{name: daily, requests: 5, per: day, by: key}]
routes:
  - match: POST /login
    public: true
    limits: [{name: guesses, requests: 2, per: 1h, by: ip, count: [401], lockout: 1h}]
  - {match: POST /pin, public: true, limits: [{name: pins, requests: 2, per: 1m, by: ip, lockout: 500ms}]}
`

type world struct {
	*billingtest.Shop
	t        *testing.T
	registry *accounts.Registry
	config   Config
}

func newWorld(t *testing.T) *world {
	w := &world{Shop: billingtest.Open(t, source), t: t}
	w.registry = w.Registry()
	w.Terms, w.Now = billing.Follow(w.registry.Mirror), time.Now
	w.config = Config{
		Bus: w.Bus, Mirror: w.registry.Mirror, Alerts: &Alerts{Thresholds: []int{80, 100}},
		Books: func(context.Context) (*billing.Books, error) { return w.Books, nil },
	}
	w.start(func(ctx context.Context) error { return new(fleet.Reconciler).Run(ctx, w.Bus, zerolog.Nop()) })
	expect.Eventually(t, "the reconciler answers", func() bool { return w.Bus.AskActive(t.Context(), time.Second) == nil })
	return w
}

func (w *world) start(run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { _ = run(w.t.Context()) })
	w.t.Cleanup(running.Wait)
}

func (w *world) account(id, plan string) *accounts.Account {
	a, _, err := w.registry.PutAccount(w.t.Context(), accounts.Patch{ID: id, Plan: plan})
	expect.NoError(w.t, err)
	return a
}

// queued waits for that many webhooks, and returns the bodies of all that there are.
func (w *world) queued(n int) (bodies []string) {
	queue, err := w.Bus.WebhookQueue(w.t.Context())
	expect.NoError(w.t, err)
	expect.Eventually(w.t, "the webhooks are queued", func() bool {
		batch, err := queue.Fetch(100, jetstream.FetchMaxWait(100*time.Millisecond))
		expect.NoError(w.t, err)
		for m := range batch.Messages() {
			var stored webhook.Failure
			expect.NoError(w.t, json.Unmarshal(m.Data(), &stored))
			expect.NoError(w.t, m.Ack())
			bodies = append(bodies, string(stored.Body))
		}
		return len(bodies) >= n
	})
	return bodies
}

func TestWatchers(t *testing.T) {
	w := newWorld(t)
	one := newWatcher(w.config)
	rules := one.book.RulesAt(time.Time{})

	t.Run("racing processes count a difference once", func(t *testing.T) {
		w.account("acme", "capped")
		spenders := []spender{{"acme", "capped"}, {"unregistered", "capped"}}
		for _, step := range []struct {
			cu   int64
			want string
		}{{60, "65"}, {40, "105"}, {20, "65"}} { // The volume price falls.
			w.Record(billingtest.Request("acme", "capped", time.Now(), step.cu), billingtest.Request("unregistered", "capped", time.Now(), step.cu))
			var racing sync.WaitGroup
			for range 3 {
				racing.Go(func() {
					expect.Equal(t, "error", (&caps{watcher: newWatcher(w.config)}).reprice(t.Context(), w.Books, rules, spenders), nil)
				})
			}
			racing.Wait()
			for _, s := range spenders {
				standings, err := one.quotas.Account(t.Context(), one.holder(s), nil, time.Now())
				expect.NoError(t, err)
				expect.Equal(t, s.account, standings[0].Used.String(), step.want)
			}
		}
	})

	t.Run("a threshold passed in a period's last moment is told once", func(t *testing.T) {
		holders := w.keyed("late")
		midnight := time.Now().UTC().Truncate(24 * time.Hour)
		request := billingtest.Request("late", "daily", midnight.Add(-time.Millisecond), 1)
		request.KeyID = holders[0].Keys[0].ID
		unbilled := request
		unbilled.Status, unbilled.Billed, unbilled.CU = 500, false, 0
		w.Record(request, request, request, request, unbilled)
		for range 2 {
			expect.NoError(t, newWatcher(w.config).checkEnded(t.Context(), holders, nil, midnight.Add(-time.Second), midnight))
		}
		bodies := w.queued(1)
		expect.Equal(t, "webhooks", len(bodies), 1)
		expect.Contains(t, "body", bodies[0], fmt.Sprintf(`"key":%q,"name":"daily","unit":"requests","threshold":80,"limit":"5","used":"4"`, request.KeyID))
	})

	t.Run("so is one of an account that is not registered, and one of a spend limit", func(t *testing.T) {
		now := time.Now().UTC()
		last := time.Date(now.Year(), now.Month()-1, 1, 0, 0, 0, 0, time.UTC).Add(-time.Millisecond)
		request := billingtest.Request("stranger", "daily", last, 1)
		request.KeyID = "its-own"
		all := []events.Event{request, request, request, request, billingtest.Request("spender", "capped", last, 1600)}
		w.Record(all...)
		late := newWatcher(w.config)
		for _, e := range all {
			late.noteIfLate(caller{spender{e.Account, e.Plan}, e.KeyID, ""}, meter.Time(e.Time))
		}
		expect.NoError(t, late.checkLate(t.Context()))
		bodies := strings.Join(w.queued(2), "")
		expect.Contains(t, "the quota", bodies, `"key":"its-own","name":"daily","unit":"requests","threshold":80,"limit":"5","used":"4"`)
		expect.Contains(t, "the cap", bodies, `"threshold":80,"limit":"1000","used":"805"`)
	})

	t.Run("an ended quota has only the use since it came to apply, under the terms of its end", func(t *testing.T) {
		w.account("moved", "capped")
		holders := w.keyed("moved")
		end := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
		before := billingtest.Request("moved", "capped", holders[0].History[1].Since.Add(-1), 1)
		after := billingtest.Request("moved", "daily", end.Add(-1), 1)
		before.KeyID, after.KeyID = holders[0].Keys[0].ID, holders[0].Keys[0].ID
		w.Record(before, before, before, before, after)
		standings, err := one.quotas.Ended(t.Context(), w.Books, holders, end.Add(-1), end)
		expect.NoError(t, err)
		expect.Equal(t, "used", standings[0].Used.String(), "1")

		end = end.AddDate(0, 0, -2)
		standings, err = one.quotas.Ended(t.Context(), w.Books, holders, end.Add(-1), end)
		expect.NoError(t, err)
		expect.Equal(t, "a quota of a later plan", slices.ContainsFunc(standings, func(s quota.Standing) bool { return s.Plan == "daily" }), false)
	})

	t.Run("a short lockout is looked for while it lasts", func(t *testing.T) {
		expect.Equal(t, "the pause", one.lockoutPause(), 50*time.Millisecond)
	})

	t.Run("two processes tell once of a lockout and of a closed statement", func(t *testing.T) {
		for range 2 {
			w.start(func(ctx context.Context) error { return Run(ctx, w.config) })
		}
		batch, l, now := events.Batch{Boot: 2, Seq: 1}, rules.RouteLimits[0], meter.TimeOf(time.Now())
		var attempts []meter.Charge
		for _, ip := range []uint64{1, 1, 2} {
			e := events.Event{Time: int64(now), Route: "POST /login", Status: 401, IP: ip}
			id, _ := rules.Counter(l, one.book.Caller(rules, &e), &e)
			batch.Events, attempts = append(batch.Events, e), append(attempts, meter.Adjustment(id, &l.Rule, nil, now, 1))
		}
		batch.Charges = new(bus.Codec).AppendCharges(nil, attempts)
		data, err := batch.Encode()
		expect.NoError(t, err)
		expect.NoError(t, w.Bus.PublishBatch(2, 1, data)(t.Context()))

		old := time.Now().UTC().AddDate(0, 0, -70)
		w.Record(billingtest.Request("acme", "capped", old, 7))
		_, err = w.Close(t.Context(), "acme", old.Format("2006-01"))
		expect.NoError(t, err)

		bodies := w.queued(2)
		slices.Sort(bodies)
		expect.Equal(t, "webhooks", len(bodies), 2)
		expect.Contains(t, "lockout", bodies[0], fmt.Sprintf(`"subject":"%016x","route":"POST /login","until":%q`,
			attempts[0].Counter, now.Add(time.Hour).Std().Format(time.RFC3339Nano)))
		expect.Contains(t, "statement", bodies[1], `"currency":"USD","total":"12.00"`)
	})
}

// keyed registers an account on the daily plan, with a key.
func (w *world) keyed(id string) []quota.Holder {
	a := w.account(id, "daily")
	_, _, err := w.registry.CreateKey(w.t.Context(), accounts.NewKey{Account: id, Secret: strings.Repeat(id, 8)})
	expect.NoError(w.t, err)
	return newWatcher(w.config).holders([]*accounts.Account{a})
}
