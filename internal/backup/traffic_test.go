package backup_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/internal/stripe"
	"github.com/weirmeter/weir/internal/stripe/stripetest"
	"github.com/weirmeter/weir/internal/verify"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

func (s *site) mirror() *accounts.Mirror {
	mirror := accounts.NewMirror(s.bus, zerolog.Nop())
	s.t.Cleanup(mirror.Close)
	expect.NoError(s.t, mirror.Sync(s.t.Context()))
	return mirror
}

func (s *site) calls(account string) *quota.Standing {
	mirror := s.mirror()
	standings, err := quota.NewReader(mirror, s.bus).Account(s.t.Context(), mirror.Account(account), nil, time.Now())
	expect.NoError(s.t, err)
	return &standings[0]
}

// skew moves an account's counter of calls, with no event.
func (s *site) skew(account string, boot uint64, amount int64) {
	ctx, charge := s.t.Context(), s.calls(account).Adjustment(decimal.NewFromInt(amount), time.Now())
	batch, err := events.Batch{Boot: boot, Seq: 1, Charges: new(bus.Codec).AppendCharges(nil, []meter.Charge{charge})}.Encode()
	expect.NoError(s.t, err)
	expect.NoError(s.t, s.bus.PublishBatch(boot, 1, batch)(ctx))
}

// used starts a site where the accounts high and low have made 5 requests each, and acme has an old outside event.
func used(t *testing.T, c service.Config) *site {
	s := up(t, c)
	for _, id := range []string{"acme", "high", "low"} {
		s.register(id, "pro")
	}
	for range 5 {
		s.Get("/", "secret-of-high")
		s.Get("/", "secret-of-low")
	}
	s.send("old", time.Now().AddDate(0, 0, -3), "50")
	expect.Eventually(t, "the ledger has the requests", func() bool { return s.total("requests", "") == "10" })
	return s
}

// flow sends acme's requests and outside events until it is stopped, or the test ends.
func (s *site) flow() (stop func()) {
	flowing, stop := context.WithCancel(s.t.Context())
	var traffic sync.WaitGroup
	s.t.Cleanup(traffic.Wait)
	traffic.Go(func() {
		for n := 0; flowing.Err() == nil; n++ {
			if s.Get("/", "secret-of-acme"); n%10 == 0 {
				if err := s.publish(fmt.Sprint("flow-", n), time.Now(), "2"); err != nil && flowing.Err() == nil {
					s.t.Error(err)
				}
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	return stop
}

// Each case mostly waits for its ledger to catch up, so all run at once, however few the cores.
func TestUpkeepUnderTraffic(t *testing.T) {
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"a slow request moves no counter": rebuildBesideASlowRequest,
		"faults are found and mended":     verifyAndRebuild,
		"racing rebuilds mend once":       raceRebuilds,
		"a backup restores":               backUpAndRestore,
	} {
		cases.Go(func() { t.Run(name, test) })
	}
	cases.Wait()
}

func rebuildBesideASlowRequest(t *testing.T) {
	s := used(t, servicetest.Config(t, policy))
	s.flow()
	var slow sync.WaitGroup
	defer slow.Wait()
	slow.Go(func() { s.Get("/slow", "secret-of-high") })
	s.weir("rebuild", 0, "^No differences")
	expect.Eventually(t, "the slow request ends", func() bool { return s.total("requests", "high") == "6" })
}

func verifyAndRebuild(t *testing.T) {
	s := used(t, servicetest.Config(t, policy))
	expect.NoError(t, s.ledger.RollUp(t.Context(), s.mirror().Policy().Meters["tokens"]))
	s.flow()
	s.skew("high", 1, 7)
	s.skew("low", 2, -2)
	s.exec("INSERT INTO meter_days SELECT * REPLACE (amount + 1 AS amount, version + 1 AS version) FROM meter_days FINAL WHERE start < today() - 1")
	s.weir("verify --wait 2s", 1, `(?s)Rollup tokens in meter_days.*calls of high: the raw events give 5, and the live counter has 12.*killed edge`+
		`.*calls of low: the raw events give 5, and the live counter has 3`)
	s.weir("rebuild --wait 2s", 0, "^Moved the counter calls of high from 12 to 5.\nMoved the counter calls of low from 3 to 5.\nNo differences")
}

func raceRebuilds(t *testing.T) {
	s, ctx := used(t, servicetest.Config(t, policy)), t.Context()
	s.flow()
	s.skew("low", 3, -2)
	s.skew("acme", 4, 100_000)
	expect.Eventually(t, "the reconciler has them", func() bool { return s.calls("acme").Used.IntPart() > 100_000 })
	mended, racing := make([][]verify.CounterDifference, 2), sync.WaitGroup{}
	for i := range mended {
		racing.Go(func() {
			var err error
			mended[i], err = verify.Checker{Ledger: s.ledger, Bus: s.bus, Mirror: s.mirror(), Wait: time.Second}.MendCounters(ctx)
			expect.Equal(t, "the error of a racing rebuild", err, nil)
		})
	}
	racing.Wait()
	expect.Contains(t, "a counter that two rebuilds found low", s.must("GET", "/v1/accounts/low/quota", ""), `"used":"5"`)
	if busy := slices.Concat(mended...)[0]; busy.Account != "acme" || s.calls("acme").Used.IntPart() > 50_000 {
		t.Errorf("a busy counter that was far too high: %+v", busy)
	}
}

func backUpAndRestore(t *testing.T) {
	c, theirs := servicetest.Config(t, policy), stripetest.Start(t, time.Now)
	c.Stripe = stripe.Config{Key: stripetest.Key, URL: theirs.URL, Meters: map[string]string{"requests": "units"}}
	c.Stripe.Customers = filepath.Join(t.TempDir(), "customers.csv")
	expect.NoError(t, os.WriteFile(c.Stripe.Customers, []byte("account,customer\nlow,cus_low\nhigh,cus_high"), 0o600))
	s, ctx := used(t, c), t.Context()
	s.skew("low", 1, -2) // So the backup holds a mended counter, and rebuilt rollups.
	s.weir("rebuild", 0, "^Moved the counter calls of low from 3 to 5")
	stop := s.flow()
	expect.Eventually(t, "the ledger has some of the traffic", func() bool { return s.total("requests", "acme") != "0" })

	expect.NoError(t, s.bus.QueueWebhook(ctx, "delivered", []byte("1")))
	expect.NoError(t, s.bus.QueueWebhook(ctx, "waiting", []byte("2")))
	queue, err := s.bus.WebhookQueue(ctx)
	expect.NoError(t, err)
	delivered, err := queue.Next()
	expect.NoError(t, err)
	expect.NoError(t, delivered.DoubleAck(ctx))

	file := filepath.Join(t.TempDir(), "backup.weir")
	before, _ := strconv.Atoi(s.total("requests", "acme"))
	s.weir("backup "+file, 0, "Wrote")
	stop()
	s.Get("/", "secret-of-high")
	expect.Eventually(t, "the ledger has a request that the backup lacks", func() bool { return s.total("requests", "high") == "6" })
	s.weir("push stripe", 1, "acme") // It has no customer.
	expect.Equal(t, "pushed after the backup", fmt.Sprint(theirs.Total("cus_high"), theirs.Total("cus_low")), "6 5")
	info, err := os.Stat(file)
	expect.NoError(t, err)
	expect.Equal(t, "the mode", info.Mode().Perm(), 0o600)
	s.weir("backup "+s.config.Policy, 1, "is not a backup")
	weir(t, restoreLine(file, s.config), 1, "in use")

	empty := servicetest.Config(t, "")
	empty.Stripe = c.Stripe
	twin := restored(t, file, empty)
	twin.weir("verify", 0, "^No differences between the raw events, the rollups and 6 live counters.\n$")
	if after, _ := strconv.Atoi(twin.total("requests", "acme")); after < before || before == 0 {
		t.Errorf("the backup has %d requests, and the ledger had %d before it", after, before)
	}
	expect.Contains(t, "the quota", twin.must("GET", "/v1/accounts/low/quota", ""), `"used":"5"`)
	waiting, err := twin.bus.WebhooksWaiting(ctx)
	expect.NoError(t, err)
	expect.Equal(t, "webhooks waiting", waiting, 1)
	twin.Get("/", "secret-of-low")
	expect.Eventually(t, "a new request counts", func() bool {
		return twin.total("requests", "low") == "6" && strings.Contains(twin.must("GET", "/v1/accounts/low/quota", ""), `"used":"6"`)
	})

	twin.weir("push stripe", 1, "6 requests of low.* Weir was restored")
	expect.Equal(t, "pushed while Stripe may be counting", theirs.Total("cus_low"), 5)
	later := &billing.Books{Ledger: twin.ledger, Terms: billing.Follow(twin.mirror()), Now: func() time.Time { return time.Now().Add(time.Hour) }}
	for range 2 {
		_, err = stripe.NewPusher(c.Stripe, later, twin.bus).Push(ctx, false)
		expect.NoError(t, err)
		expect.Equal(t, "pushed in all", fmt.Sprint(theirs.Total("cus_high"), theirs.Total("cus_low")), "6 6")
	}
}
