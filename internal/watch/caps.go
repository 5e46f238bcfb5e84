package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// caps keeps the counter of each spend limit equal to its period's charges. Prices are not linear, so it prices the whole
// period and sends the difference from the counter.
type caps struct {
	*watcher
	// swept and sweepTook are of the last sweep, and outside is where the outside stream ended before it.
	swept     time.Time
	sweepTook time.Duration
	outside   uint64
}

func isSpend(l *policy.Limit) bool { return l.Unit == policy.Spend }

func capped(rules *charges.Rules) bool { return anyLimit(rules, isSpend) }

func spendLimits(rules *charges.Rules, planName string) (limits []*policy.Limit) {
	if plan := rules.Plans[planName]; plan != nil {
		for _, l := range plan.Limits {
			if isSpend(l) {
				limits = append(limits, l)
			}
		}
	}
	return limits
}

func (c *caps) round(ctx context.Context) error {
	rules := c.book.RulesAt(time.Time{})
	if !capped(rules) {
		return nil
	}
	books, err := c.Books(ctx)
	if err != nil {
		return err
	}
	if err := c.spenders.look(0, func(active []spender) error { return c.reprice(ctx, books, rules, active) }); err != nil {
		return err
	}

	// The log does not say whose outside events and voids came, so they bring a sweep forward, within a fifth of the time.
	backlog, err := c.Bus.Backlog(ctx)
	if idle := time.Since(c.swept); err != nil || idle < 4*c.sweepTook || idle < sweepEvery && backlog.First == c.outside {
		return err
	}
	var all []spender
	for _, a := range c.Mirror.Accounts() {
		if spendLimits(rules, a.Plan) != nil {
			all = append(all, spender{a.ID, a.Plan})
		}
	}
	start := time.Now()
	if err := c.reprice(ctx, books, rules, all); err != nil {
		return err
	}
	c.swept, c.sweepTook, c.outside = time.Now(), time.Since(start), backlog.First
	return nil
}

// reprice brings the spenders' counters up to what the log holds now.
func (c *caps) reprice(ctx context.Context, books *billing.Books, rules *charges.Rules, spenders []spender) error {
	if len(spenders) == 0 {
		return nil
	}
	if err := c.Bus.AwaitLog(ctx); err != nil {
		return err
	}
	for page := range slices.Chunk(spenders, quota.MostAdjustments/2) {
		if err := c.turn(ctx, books, rules, page); err != nil {
			return err
		}
	}
	return nil
}

// A capClaim is one spend limit of one spender.
type capClaim struct {
	spender
	limit *policy.Limit
}

// turn sends one batch of differences. Each spender that had one is noted, so the next round checks that it counted.
func (c *caps) turn(ctx context.Context, books *billing.Books, rules *charges.Rules, spenders []spender) error {
	turn, err := quota.PricingCaps.NextTurn(ctx, c.Bus, rules)
	if err != nil {
		return err
	}
	var (
		claims []meter.Claim
		owners []capClaim
		ids    []string
	)
	counters, now := map[meter.CounterID]bool{}, meter.TimeOf(time.Now())
	for _, s := range spenders {
		a := c.holder(s)
		for _, l := range spendLimits(rules, s.plan) {
			if id, _ := rules.Counter(l, rules.Caller(s.account, ""), nil); !counters[id] {
				counters[id] = true
				claims = append(claims, meter.Claim{Limit: rules.Rule(l, a.Overrides), Counter: id, Calendar: a.Calendar})
				owners, ids = append(owners, capClaim{s, l}), append(ids, s.account)
			}
		}
	}
	// Reading before pricing means that no turn's prices are older than those of the turn before it.
	if err := fleet.Peek(ctx, c.Bus, now, claims); err != nil {
		return err
	}
	type price struct {
		end     meter.Time
		charges billing.Totals
	}
	prices := map[string]price{}
	for s, err := range books.Statements(ctx, billing.Selection{Accounts: ids}) {
		if err != nil {
			return err
		}
		prices[s.Account] = price{meter.TimeOf(s.End), s.Charges()}
	}

	var adjustments []meter.Charge
	var moved []spender
	for i := range claims {
		cl, owner := &claims[i], owners[i]
		p := prices[owner.account]
		owed := p.charges[rules.Plans[owner.plan].Price.Currency].Shift(owner.limit.Decimals())
		difference := decimal.Min(owed, decimal.NewFromInt(meter.MaxAmount)).IntPart() - cl.Used
		charge := meter.Adjustment(cl.Counter, cl.Limit, cl.Calendar, now, difference)
		if difference == 0 || charge.Expiry != p.end { // A period that ended meanwhile leaves an empty counter.
			continue
		}
		if moved = append(moved, owner.spender); len(adjustments) < quota.MostAdjustments {
			adjustments = append(adjustments, charge)
		}
	}
	if moved == nil {
		return nil
	}
	if err = turn.Adjust(ctx, adjustments); errors.Is(err, quota.ErrTurnLost) {
		err = nil
	}
	for _, s := range moved {
		if c.spenders.note(s); c.Alerts != nil {
			c.callers.note(caller{spender: s})
		}
	}
	return err
}
