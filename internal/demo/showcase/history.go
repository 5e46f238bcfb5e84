package showcase

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// historyDays gives each account a whole billing period before its current one.
	historyDays = 60
	batchEvents = 5000
)

// A history plays the part of an edge in the past. Like an edge, it sends each batch with its charges, so the live
// counters agree with the ledger.
type history struct {
	*Showcase
	bus    *bus.Bus
	book   *charges.Book
	random *rand.Rand
	used   map[counterName]window
	batch  events.Batch
}

type counterName struct{ account, limit string }

type window struct {
	end  meter.Time
	used int64
}

func (s *Showcase) newHistory(b *bus.Bus) *history {
	return &history{s, b, charges.NewBook(s.registry.Mirror), rand.New(rand.NewPCG(1, 2)), map[counterName]window{}, events.Batch{Boot: rand.Uint64()}}
}

// Fill records the traffic of the days before Open, and waits for the ledger to have it.
func (s *Showcase) Fill(ctx context.Context, b *bus.Bus) error {
	h := s.newHistory(b)
	rules := h.book.RulesAt(time.Time{})
	for start := s.opened.AddDate(0, 0, -historyDays).Truncate(time.Minute); start.Before(s.opened); start = start.Add(time.Minute) {
		for _, c := range s.minute(start, h.random) {
			if c.at.Before(s.opened) {
				h.batch.Events = append(h.batch.Events, h.decide(rules, c))
			}
		}
		if len(h.batch.Events) >= batchEvents {
			if err := h.publish(ctx); err != nil {
				return err
			}
		}
	}
	if err := h.publish(ctx); err != nil {
		return err
	}
	return b.AwaitLog(ctx)
}

func (h *history) decide(rules *charges.Rules, c call) events.Event {
	cu, at, account := rules.Route(c.route).CU, meter.TimeOf(c.at), h.registry.Account(c.id)
	method, _, _ := strings.Cut(c.route, " ")
	e := events.Event{
		Time: c.at.UnixNano(), Account: c.id, KeyID: c.key.ID, Plan: c.plan, Route: c.route, Method: method, Reserved: cu, Throughput: cu,
	}
	status, takes := c.answer(h.random)
	billed := !rules.Unbilled.Has(status)
	taken := map[counterName]window{}
	for _, l := range rules.AppendLimits(nil, c.route, c.plan) {
		name, rule := counterName{c.id, l.Name}, rules.Rule(l, account.Overrides)
		w := h.used[name]
		if at >= w.end && rule.Kind.IsQuota() {
			w = window{end: account.Calendar.Period(rule.Kind, at).End}
		} else if at >= w.end {
			w = window{end: meter.TimeOf(c.at.Truncate(rule.Per).Add(rule.Per))}
		}
		switch w.used += l.Amount(policy.Cost{CU: cu, Throughput: cu}); {
		case w.used > rule.Max && rule.Shadow:
			e.Shadow = append(e.Shadow, l.Name)
		case w.used > rule.Max:
			e.Outcome, e.Status, e.Limit, e.RequestID, e.Shadow = events.Refused, http.StatusTooManyRequests, l.Name, h.random.Uint64()|1, nil
			return e
		case billed || !rule.Kind.IsQuota():
			taken[name] = w
		}
	}
	for name, w := range taken {
		h.used[name] = w
	}
	if e.Status, e.Duration, e.Billed = uint16(status), takes, billed; billed {
		e.CU = cu
	}
	return e
}

// publish sends the batch, with one charge for each quota whose period still runs.
func (h *history) publish(ctx context.Context) error {
	var sums, left []meter.Charge
	places := map[meter.CounterID]int{}
	for i := range h.batch.Events {
		left = h.book.AppendRequest(left[:0], &h.batch.Events[i])
		for _, c := range left {
			if place, ok := places[c.Counter]; ok {
				sums[place].Amount += c.Amount
			} else if c.Expiry > meter.TimeOf(h.opened) {
				places[c.Counter], sums = len(sums), append(sums, c)
			}
		}
	}
	h.batch.Seq++
	h.batch.Charges = new(bus.Codec).AppendCharges(nil, sums)
	data, err := h.batch.Encode()
	if h.batch.Events = h.batch.Events[:0]; err != nil {
		return err
	}
	return h.bus.PublishBatch(h.batch.Boot, h.batch.Seq, data)(ctx)
}
