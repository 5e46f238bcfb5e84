package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// A pipeline is a ledger with its bus and registry.
type pipeline struct {
	*Ledger
	t        testing.TB
	bus      *bus.Bus
	registry *accounts.Registry
}

func newPipeline(t testing.TB) pipeline {
	p := pipeline{Ledger: migrated(t, chdbtest.DSN(t)), t: t, bus: natstest.Start(t).Bus}
	var err error
	p.registry, err = accounts.OpenRegistry(t.Context(), p.bus, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(p.registry.Close)
	return p
}

func (p pipeline) intake() *Intake { return NewIntake(p.Ledger, p.bus, p.registry.Mirror) }

// start runs Intakes until the test ends.
func (p pipeline) start(intakes int) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range intakes {
		running.Go(func() { p.intake().Run(ctx) })
	}
	p.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func (p pipeline) send(batch ...cloudevent.Event) {
	p.t.Helper()
	expect.NoError(p.t, PublishEvents(p.t.Context(), p.bus, batch))
}

func (p pipeline) settle() { expect.NoError(p.t, p.bus.AwaitOutside(p.t.Context())) }

func (p pipeline) void(v Void) Void {
	p.t.Helper()
	v, _, err := p.SendVoid(p.t.Context(), p.bus, v)
	expect.NoError(p.t, err)
	return v
}

func fields(pairs ...string) (all []events.Field) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, events.Field{Name: pair[0], Value: pair[1]})
	}
	return all
}

const oddField = `o'dd\ {p0:String} ?`

var testMeters = func() map[string]*policy.Meter {
	all := map[string]*policy.Meter{}
	for _, m := range []*policy.Meter{
		{Name: "jobs", Event: "job", Where: map[string]string{oddField: ""}, GroupBy: []string{"model"}},
		{Name: "tokens", Event: "job", Aggregate: policy.Sum, Field: "n", GroupBy: []string{oddField, "model"}},
		{Name: "peak", Event: "job", Aggregate: policy.Max, Field: "n", Where: map[string]string{"model": "small"}},
		{Name: "level", Event: "job", Aggregate: policy.Latest, Field: "n", GroupBy: []string{"model"}},
		{Name: "kinds", Event: "job", Aggregate: policy.Unique, Field: "n", GroupBy: []string{"model"}},
		{Name: "reported", Event: policy.RequestEvent, Aggregate: policy.Sum, Field: "n", GroupBy: []string{"model"}},
	} {
		all[m.Name] = m
	}
	return all
}()

func randomFields(r *rand.Rand) []events.Field {
	all := fields(
		"n", pick(r, "0.1", "0.2", "0", "-7", "12", "12.50", "+5", ".5", "5.", "1e3", "1.5E-3", "NaN", "", " 4", "4\n", "0x10",
			"++5", "5+", "007", "999999999999999999", "18446744073709551621",
			"999999999999999999999999999999.999999999999999999999999999999"),
		"model", pick(r, "small", "small", "large", awkward[0]), oddField, pick(r, "", "", awkward[1]))
	return slices.DeleteFunc(all, func(events.Field) bool { return r.IntN(6) == 0 })
}

// A fact is an event as the naive computation holds it. Facts are in the order in which they came.
type fact struct {
	cloudevent.Event
	request events.Event
	voided  bool
}

// naiveMeter answers a query about a policy's meter, or a latency, from the events themselves.
func naiveMeter(q Query, facts []*fact) map[string]string {
	m := q.Meters[q.Meter]
	groups := map[string][]*fact{}
	for _, f := range facts {
		has := map[string]string{"account": f.Account, "plan": f.request.Plan, "model": "", oddField: ""}
		for _, field := range f.Fields {
			has[field.Name] = field.Value
		}
		counts := !f.voided && !f.Time.Before(q.From) && f.Time.Before(q.To) && cmp.Or(q.Account, f.Account) == f.Account
		for name, wanted := range q.Filters {
			counts = counts && slices.Contains(wanted, has[name])
		}
		if m == nil {
			counts = counts && f.Type == policy.RequestEvent && f.request.Outcome == events.Admitted
		} else if _, isNumber := m.Value(f.Type, f.Fields); m.Aggregate == policy.Unique {
			counts = counts && m.Matches(f.Type, f.Fields) && has[m.Field] != ""
		} else {
			counts = counts && isNumber && (f.Type != policy.RequestEvent || f.request.Billed)
		}
		if maps.DeleteFunc(has, func(name, _ string) bool { return !slices.Contains(q.GroupBy, name) }); counts {
			key := fmt.Sprintf("%s %q", label(q, f.Time), has)
			groups[key] = append(groups[key], f)
		}
	}
	answer := map[string]string{}
	for key, group := range groups {
		if value, listed := naiveValue(m, group); listed {
			answer[key] = value.String()
		}
	}
	return answer
}

func naiveValue(m *policy.Meter, group []*fact) (value decimal.Decimal, listed bool) {
	if m == nil {
		slices.SortFunc(group, func(a, b *fact) int { return cmp.Compare(a.request.Duration, b.request.Duration) })
		return decimal.New(group[(len(group)*95+99)/100-1].request.Duration.Microseconds(), -3), true
	}
	slices.SortStableFunc(group, func(a, b *fact) int { return a.Time.Compare(b.Time) })
	var numbers []decimal.Decimal
	members := map[string]bool{}
	for _, f := range group {
		n, _ := m.Value(f.Type, f.Fields)
		numbers = append(numbers, n)
		if m.Aggregate == policy.Unique {
			members[f.Fields[0].Value] = true
		}
	}
	switch m.Aggregate {
	case policy.Max:
		return decimal.Max(numbers[0], numbers...), true
	case policy.Latest:
		return numbers[len(numbers)-1], true
	case policy.Unique:
		return decimal.NewFromInt(int64(len(members))), true
	}
	sum := decimal.Sum(decimal.Zero, numbers...)
	return sum, !sum.IsZero()
}

func agreeOnMeter(t testing.TB, l *Ledger, q Query, facts []*fact) int {
	t.Helper()
	rows, err := l.Usage(t.Context(), q)
	if err != nil {
		t.Fatalf("%+v: %v", q, err)
	}
	got, want := map[string]string{}, naiveMeter(q, facts)
	for _, row := range rows {
		got[fmt.Sprintf("%s %q", label(q, row.Start), row.Group)] = row.Value.String()
	}
	if len(want) == 0 && q.Window == None && len(q.GroupBy) == 0 {
		want[" map[]"] = "0"
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%+v:\n got %v\nwant %v", q, got, want)
	}
	return len(got)
}

func randomMeterQuery(t testing.TB, r *rand.Rand, meter string) Query {
	q := randomQuery(t, r)
	q.Meter, q.Meters, q.GroupBy, q.Filters = meter, testMeters, nil, map[string][]string{}
	q.Account = pick(r, "", "", "acme")
	for _, name := range Dimensions(meter, testMeters) {
		if slices.Contains([]string{"account", "plan", "model", oddField}, name) && r.IntN(3) == 0 {
			q.GroupBy = append(q.GroupBy, name)
		}
		if name == "model" && r.IntN(4) == 0 {
			q.Filters[name] = []string{"small", awkward[0]}
		}
	}
	return q
}

// A history makes random traffic, and knows what should come of it.
type history struct {
	pipeline
	r     *rand.Rand
	facts []*fact
	first map[[2]string]*fact
	seq   uint64
}

func (h *history) addEvents() {
	r := h.r
	var batch []cloudevent.Event
	h.seq++
	requests := events.Batch{Boot: 1, Seq: h.seq}
	for range 150 {
		e := cloudevent.Event{
			Source: pick(r, "a", "a1"), ID: strconv.Itoa(r.IntN(500)), Type: pick(r, "job", "job", "other", policy.RequestEvent),
			Account: pick(r, "acme", "globex", awkward[0]), Time: randomTime(r, pick(r, moments[:2]...)), Fields: randomFields(r),
		}
		f := &fact{Event: e}
		if e.Type == policy.RequestEvent {
			f.request = events.Event{
				Time: e.Time.UnixNano(), Account: e.Account, Plan: pick(r, values["plan"]...), Fields: e.Fields, Billed: r.IntN(5) > 0,
				Duration: time.Duration(r.IntN(5000)) * time.Microsecond,
			}
			requests.Events, h.facts = append(requests.Events, f.request), append(h.facts, f)
			continue
		}
		if batch = append(batch, e); h.first[[2]string{e.Source, e.ID}] == nil {
			h.first[[2]string{e.Source, e.ID}], h.facts = f, append(h.facts, f)
		}
	}
	h.send(batch...)
	put(h.t, h.Ledger, requests, requests)
}

func (h *history) addVoid(v Void) {
	var want uint64
	for _, f := range h.facts {
		inRange := f.Account == v.Account && cmp.Or(v.Type, f.Type) == f.Type && !f.Time.Before(v.From) && f.Time.Before(v.To)
		if !f.voided && (inRange || f == h.first[[2]string{v.Source, v.Event}]) {
			f.voided = true
			want++
		}
	}
	if got := h.void(v).Events; got != want {
		h.t.Fatalf("%+v cancelled %d events, want %d", v, got, want)
	}
}

func TestMetersEqualANaiveComputation(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	h := &history{pipeline: newPipeline(t), r: r, first: map[[2]string]*fact{}}
	h.start(2)
	run(t, NewWriter(h.Ledger, h.bus))
	answered := 0
	ask := func() {
		for _, meter := range append(slices.Sorted(maps.Keys(testMeters)), LatencyP95) {
			for range 3 {
				q := randomMeterQuery(t, r, meter)
				if q.Window != Minute {
					q.From, q.To = randomTime(r, moments[1]), randomTime(r, moments[0])
				}
				answered += min(1, agreeOnMeter(t, h.Ledger, q, h.facts))
			}
		}
	}
	for round := range 2 {
		h.addEvents()
		h.addEvents()
		from := randomTime(r, moments[0].Add(-20*time.Hour))
		h.addVoid(Void{Reason: fmt.Sprint(round), Account: "acme", From: from, To: moments[0].Add(time.Hour), Type: pick(r, "", "", "job")})
		one := h.facts[slices.IndexFunc(h.facts, func(f *fact) bool { return f.Type == "job" && !f.voided })]
		h.addVoid(Void{Source: one.Source, Event: one.ID})
		h.addEvents()
		h.settle()
		if round == 1 {
			ask()
		}
		expect.NoError(t, h.RollUp(t.Context(), slices.Collect(maps.Values(testMeters))...))
		ask()
	}
	if answered < 45 {
		t.Errorf("only %d of 63 queries had any usage", answered)
	}
	if found, err := h.Verify(t.Context(), testMeters); err != nil || len(found) > 0 {
		t.Errorf("Verify gave %v, %v", found, err)
	}
}

func TestTopAndPages(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	b := events.Batch{Boot: 1, Seq: 1}
	for day, cu := range []map[string]int64{{"a": 9, "b": 5, "c": 1, "d": 2}, {"b": 6, "c": 20}} {
		for account, n := range cu {
			b.Events = append(b.Events, events.Event{Time: int64(day) * 24 * int64(time.Hour), Account: account, Billed: true, CU: n})
		}
	}
	put(t, l, b)
	for want, q := range map[string]Query{
		"c21 b11 ":      {Top: 2},
		"c21 d2 ":       {After: &Row{Start: time.Unix(0, 0), Group: map[string]string{"account": "b"}}},
		"b5 c1 c20 b6 ": {Top: 2, Window: Day},
		"d2 b6 ":        {Window: Day, After: &Row{Start: time.Unix(0, 0), Group: map[string]string{"account": "c"}}, Limit: 2},
	} {
		q.Meter, q.To, q.GroupBy = CU, at("1970-02-01T00:00:00Z"), []string{"account"}
		rows, err := l.Usage(t.Context(), q)
		got := ""
		for _, row := range rows {
			got += row.Group["account"] + row.Value.String() + " "
		}
		if err != nil || got != want {
			t.Errorf("%+v: got %q, %v; want %q", q, got, err, want)
		}
	}
}
