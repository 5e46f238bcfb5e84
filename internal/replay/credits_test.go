package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/replay"
)

func TestAReplayKnowsOfCreditsSpentBeforeItsWarmUp(t *testing.T) {
	const source = `
meters: {peak: {event: request, max: n}, kinds: {event: request, unique: n}}
plans:
  p:
    limits: [{name: daily, cu: 2, per: day}]
    price: {currency: EUR, charges: [{meter: cu, unit: 1}, {meter: peak, unit: 10}, {meter: kinds, unit: 100}]}
`
	w := newWorld(t, parse(t, source))
	const secret = "a-secret-of-some-length"
	w.account(accounts.Patch{ID: "acme"}, secret)
	_, _, err := w.registry.AddCredits(t.Context(), "acme", accounts.TopUp{ID: "1", Meter: "cu", Amount: 3})
	expect.NoError(t, err)
	// Each day has 2 in its quota. The first then spends 2 credits, which leaves the second 1.
	day := slices.Repeat([]call{{after: time.Second, line: "GET /", secret: secret, status: 200, cost: "n=3"}}, 4)
	day[0].cost = "n=5"
	calls := slices.Concat(day, day)
	calls[len(day)].after = 24 * time.Hour
	w.record(midnight.Add(time.Hour), calls)

	from := midnight.Add(24*time.Hour + 30*time.Minute)
	report, err := replay.Run(t.Context(), replay.Config{
		Ledger: w.ledger, Mirror: w.registry.Mirror, Policy: parse(t, strings.Replace(source, "unit: 1}", "unit: 2}", 1)), From: from, To: from.Add(time.Hour),
	})
	expect.NoError(t, err)
	expect.Equal(t, "verdicts", report.Counts, replay.Counts{Requests: 4, Refused: 1, WouldRefuse: 1})
	expect.Equal(t, "bills", fmt.Sprint(report.Bills), "[{acme EUR 252.00 254.00 2.00}]")
}
