package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var (
	// awkward is text that breaks a query which splices it, or escapes it once too often or too seldom.
	awkward = []string{`o'brien\`, "a\tb\n\x00c", "{from:Int64} ? $1 @x", `') OR 1 --`, "é\xff", `\N`}
	values  = map[string][]string{
		"account": append([]string{"", "acme", "globex"}, awkward...),
		"key":     {"", "k1", "k2"},
		"plan":    {"free", "pro"},
		"route":   {"", "GET /v1/{id}", "POST /rpc"},
		"method":  {"GET", "POST"},
		"call":    {"", "eth_call"},
		"status":  {"200", "429", "500"},
		"limit":   {"", "burst", "daily"},
	}
	// Each is near a change of some zone's clock, or the end of a month.
	moments = []time.Time{
		at("2023-10-29T01:00:00Z"), // Paris goes back
		at("2023-09-30T15:30:00Z"), // Lord Howe goes forward by half an hour
		at("2023-11-05T05:00:00Z"), // Havana repeats midnight
		at("2023-09-03T04:00:00Z"), // Santiago skips midnight
		at("2023-09-23T14:00:00Z"), // Chatham goes forward
	}
	zones = []string{
		"UTC", "Europe/Paris", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "Pacific/Chatham",
		"Asia/Kolkata", "Asia/Kathmandu",
	}
)

func randomTime(r *rand.Rand, near time.Time) time.Time {
	spread := pick(r, time.Hour, 30*time.Hour, 100*time.Hour)
	t := near.Add(time.Duration(r.Int64N(int64(2*spread))) - spread)
	return t.Truncate(pick(r, 1, 1, time.Minute, 15*time.Minute, 24*time.Hour)).Add(pick[time.Duration](r, 0, 0, 0, -1))
}

func randomBatch(r *rand.Rand, seq uint64) events.Batch {
	b := events.Batch{Boot: pick[uint64](r, 1, 2, math.MaxUint64), Seq: seq}
	near := pick(r, moments...)
	for range 1 + r.IntN(60) {
		value := func(dimension string) string { return pick(r, values[dimension]...) }
		e := events.Event{
			Time: randomTime(r, near).UnixNano(), Account: value("account"), KeyID: value("key"), Plan: value("plan"),
			Route: value("route"), Method: value("method"), Call: value("call"), Status: pick[uint16](r, 200, 429, 500),
			Outcome: pick(r, events.Admitted, events.Admitted, events.Refused, events.Rejected),
			Shadow:  pick(r, nil, nil, []string{"burst"}, []string{"daily", "burst"}),
		}
		if e.Outcome == events.Refused {
			e.Limit = value("limit")
		}
		if e.Billed = e.Outcome == events.Admitted && e.Status == 200; e.Billed {
			e.CU = r.Int64N(50)
		}
		// A twin that differs only in its place in the batch is another event.
		b.Events = append(b.Events, slices.Repeat([]events.Event{e}, pick(r, 1, 1, 2))...)
	}
	return b
}

func randomQuery(t testing.TB, r *rand.Rand) Query {
	zone, err := time.LoadLocation(pick(r, zones...))
	expect.NoError(t, err)
	near := pick(r, moments...)
	q := Query{
		Meter: pick(r, Requests, Refused, CU, Shadowed), Window: pick(r, None, Minute, Hour, Day, Month), Zone: zone,
		From: randomTime(r, near), To: randomTime(r, near), Filters: map[string][]string{},
	}
	if q.To.Before(q.From) {
		q.From, q.To = q.To, q.From
	}
	q.To = q.To.Add(pick(r, 1, time.Hour, 48*time.Hour))
	if q.Window != Minute && r.IntN(2) == 0 {
		q.From = q.From.AddDate(0, -1, 0)
	}
	all := slices.Sorted(maps.Keys(values))
	for _, i := range r.Perm(len(all))[:pick(r, 0, 1, 1, 2, 3)] {
		q.GroupBy = append(q.GroupBy, all[i])
	}
	if r.IntN(3) == 0 {
		q.Account = pick(r, values["account"]...)
	}
	for range pick(r, 0, 0, 1, 2) {
		name := pick(r, all...)
		q.Filters[name] = append(q.Filters[name], pick(r, values[name]...))
	}
	return q
}

// label names the window of an instant by reading the clock, which shares nothing with how bounds finds windows.
func label(q Query, t time.Time) string {
	layouts := map[Window]string{Minute: "2006-01-02 15:04 -0700", Hour: "2006-01-02 15 -0700", Day: "2006-01-02", Month: "2006-01"}
	return t.In(cmp.Or(q.Zone, time.UTC)).Format(layouts[q.Window])
}

// naive answers a query from the events themselves, as totals by window and group.
func naive(q Query, batches []events.Batch) map[string]int64 {
	totals := map[string]int64{}
	add := func(e events.Event, limit string, amount int64) {
		has := map[string]string{
			"account": e.Account, "key": e.KeyID, "plan": e.Plan, "route": e.Route, "method": e.Method, "call": e.Call,
			"status": strconv.Itoa(int(e.Status)), "limit": limit,
		}
		for name, wanted := range q.Filters {
			if !slices.Contains(wanted, has[name]) {
				return
			}
		}
		maps.DeleteFunc(has, func(name, _ string) bool { return !slices.Contains(q.GroupBy, name) })
		totals[fmt.Sprintf("%s %q", label(q, time.Unix(0, e.Time)), has)] += amount
	}
	for _, b := range batches {
		for _, e := range b.Events {
			switch t := time.Unix(0, e.Time); {
			case t.Before(q.From) || !t.Before(q.To) || q.Account != "" && q.Account != e.Account:
			case q.Meter == Requests && e.Outcome == events.Admitted, q.Meter == Refused && e.Outcome == events.Refused:
				add(e, e.Limit, 1)
			case q.Meter == CU && e.CU > 0:
				add(e, e.Limit, e.CU)
			case q.Meter == Shadowed:
				for _, limit := range e.Shadow {
					add(e, limit, 1)
				}
			}
		}
	}
	return totals
}

// agree fails the test unless the ledger answers q as naive does. It returns how many rows had usage.
func agree(t testing.TB, l *Ledger, q Query, batches []events.Batch) int {
	t.Helper()
	rows, err := l.Usage(t.Context(), q)
	if err != nil {
		t.Fatalf("%+v: %v", q, err)
	}
	got := map[string]int64{}
	for _, row := range rows {
		window := label(q, row.Start)
		if label(q, row.End.Add(-1)) != window || row.Start.Before(q.From) || row.End.After(q.To) ||
			!row.Start.Equal(q.From) && label(q, row.Start.Add(-1)) == window ||
			!row.End.Equal(q.To) && label(q, row.End) == window {
			t.Fatalf("%+v: [%s, %s) is not one whole window", q, row.Start, row.End)
		}
		if !row.Value.IsZero() {
			got[fmt.Sprintf("%s %q", window, row.Group)] = row.Value.IntPart()
		}
	}
	if want := naive(q, batches); !maps.Equal(got, want) {
		t.Fatalf("%+v:\n got %v\nwant %v", q, got, want)
	}
	if !slices.IsSortedFunc(rows, func(a, b Row) int { return a.Start.Compare(b.Start) }) {
		t.Fatalf("%+v: the rows are out of order", q)
	}
	return len(got)
}

func TestUsageEqualsANaiveComputation(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 2))
	l := migrated(t, chdbtest.DSN(t))
	var stored []events.Batch
	answered := 0
	ask := func() {
		for range 30 {
			answered += min(1, agree(t, l, randomQuery(t, r), stored))
		}
	}
	for order := range slices.Chunk(r.Perm(60), 20) {
		// After the first round every batch is late: it lands in buckets that are rolled up.
		for seqs := range slices.Chunk(order, 7) {
			var load []events.Batch
			for _, seq := range seqs {
				load = append(load, randomBatch(r, uint64(seq)))
			}
			stored = append(stored, load...)
			put(t, l, append(load, pick(r, stored...), pick(r, stored...))...)
		}
		ask()
		expect.NoError(t, l.RollUp(t.Context()))
		ask()
	}
	if answered < 90 {
		t.Errorf("only %d of 180 queries had any usage", answered)
	}
}

func TestOctoberInParis(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	paris, err := time.LoadLocation("Europe/Paris")
	expect.NoError(t, err)
	b := events.Batch{Boot: 1, Seq: 1}
	for when := at("2023-09-29T00:30:00Z"); when.Before(at("2023-11-03T00:00:00Z")); when = when.Add(time.Hour) {
		b.Events = append(b.Events, events.Event{Time: when.UnixNano()})
	}
	put(t, l, b)
	expect.NoError(t, l.RollUp(t.Context()))
	q := Query{Meter: Requests, Zone: paris, From: at("2023-10-01T00:00:00+02:00"), To: at("2023-11-01T00:00:00+01:00")}
	for window, want := range map[Window]int{Hour: 745, Day: 31, Month: 1} {
		q.Window = window
		if got := agree(t, l, q, []events.Batch{b}); got != want {
			t.Errorf("%d rows of one %s, want %d", got, window, want)
		}
	}
}

func TestTotalsOverAnyRange(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	q := Query{Meter: CU, To: at("9999-01-01T00:00:00Z")}
	total := func(want string) {
		t.Helper()
		rows, err := l.Usage(t.Context(), q)
		if err != nil || len(rows) != 1 || rows[0].Value.String() != want {
			t.Fatalf("got %v, %v; want one row of %s", rows, err, want)
		}
	}
	total("0")
	b := events.Batch{Boot: 1, Seq: 1}
	for _, when := range []int64{0, 1, lastTime.UnixNano() - 1} {
		b.Events = append(b.Events, events.Event{Time: when, Billed: true, CU: math.MaxInt64})
	}
	put(t, l, b)
	total("27670116110564327421")
	expect.NoError(t, l.RollUp(t.Context()))
	total("27670116110564327421")
}

func TestBadQueriesNameTheirCause(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	start := at("2024-01-01T00:00:00Z")
	expect.NoError(t, l.conn.Exec(t.Context(), "INSERT INTO event_rows (time, batch, account) "+
		"SELECT '2024-01-01 00:00:00', number, toString(number) FROM numbers(?)", MaxRows+1))
	for cause, spoil := range map[string]func(*Query){
		`unknown meter "tokens"`:    func(q *Query) { q.Meter = "tokens" },
		"must be before":            func(q *Query) { q.To = q.From },
		`unknown window "week"`:     func(q *Query) { q.Window = "week" },
		`cannot group by "ip"`:      func(q *Query) { q.GroupBy = []string{"ip"} },
		`names "key" twice`:         func(q *Query) { q.GroupBy = []string{"key", "key"} },
		`cannot filter by "colour"`: func(q *Query) { q.Filters = map[string][]string{"colour": {"red"}} },
		"has no value":              func(q *Query) { q.Filters = map[string][]string{"plan": nil} },
		`status "5xx"`:              func(q *Query) { q.Filters = map[string][]string{"status": {"5xx"}} },
		"the filters hold":          func(q *Query) { q.Account = strings.Repeat("a", 1<<20) },
		"more than 50000 windows":   func(q *Query) { q.Window = Minute },
		"more than 100000 rows":     func(q *Query) { q.GroupBy = []string{"account"} },
	} {
		q := Query{Meter: Requests, From: start, To: start.AddDate(1, 0, 0)}
		spoil(&q)
		_, err := l.Usage(t.Context(), q)
		if _, ok := errors.AsType[*QueryError](err); !ok || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a QueryError with %q", err, cause)
		}
	}

	largest := Query{
		Meter: Requests, From: start, To: start.Add(MaxWindows * time.Minute), Window: Minute,
		Filters: map[string][]string{"account": append(slices.Repeat([]string{`'\`}, maxFilterBytes/3-1), "7")},
	}
	if rows, err := l.Usage(t.Context(), largest); err != nil || len(rows) != 1 {
		t.Errorf("a query at the limits gave %v, %v", rows, err)
	}
}

func TestSlowQueriesAreCutOffAndLeaveTheWriterRoom(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	b := events.Batch{Boot: 1, Seq: 1, Events: []events.Event{{Time: 1}}}
	q := Query{Meter: Requests, To: time.Now()}
	l.queryTimeout = 200 * time.Millisecond
	for range maxQueries {
		l.queries <- struct{}{}
	}
	put(t, l, b)
	if _, err := l.Usage(t.Context(), q); !errors.Is(err, ErrBusy) {
		t.Errorf("with every place taken: %v", err)
	}

	<-l.queries
	expect.NoError(t, l.conn.Exec(t.Context(), "CREATE OR REPLACE VIEW events AS SELECT quarter, * FROM event_rows WHERE sleepEachRow(2) = 0"))
	_, err := l.Usage(t.Context(), q)
	if _, ok := errors.AsType[*QueryError](err); !ok || !strings.Contains(err.Error(), "ran for more than 200ms") {
		t.Errorf("a slow query: %v", err)
	}
}
