package ledger

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

func TestEveryFieldIsStored(t *testing.T) {
	t.Parallel()
	l := migrated(t, chdbtest.DSN(t))
	want := events.Event{
		Time: 1_700_000_000_123_456_789, Duration: 1234567 * time.Microsecond, RequestID: math.MaxUint64,
		Account: "a", KeyID: "k", Plan: "p", Route: "r", Method: "m", Call: "c", Status: 429, Outcome: events.Refused,
		Billed: true, CU: 1, Reserved: 2, Throughput: 3, Limit: "l", Shadow: []string{"s", "t"}, IP: 4, Person: 5,
		Subjects: []events.Subject{{By: "json:x", Hash: 6}}, Fields: []events.Field{{Name: "input", Value: "0.1"}},
	}
	put(t, l, events.Batch{Boot: 8, Seq: 9, Events: []events.Event{{Time: 1, Shadow: []string{"x"}}, want, {Time: 2}}})

	got := events.Event{Subjects: make([]events.Subject, 1), Fields: make([]events.Field, 1)}
	var outcome uint8
	var nanos int64
	expect.NoError(t, l.conn.QueryRow(t.Context(), `SELECT toUnixTimestamp64Nano(time), duration_us * 1000, request_id, account, key,
		plan, route, method, call, status, outcome, billed, cu, reserved, throughput, limit_name, shadow, ip, person,
		subject_by[1], subject_hash[1], field_name[1], field_value[1]
		FROM events WHERE request_id = 18446744073709551615 AND (boot, batch, position) = (8, 9, 1)`).
		Scan(&got.Time, &nanos, &got.RequestID, &got.Account, &got.KeyID, &got.Plan, &got.Route, &got.Method, &got.Call,
			&got.Status, &outcome, &got.Billed, &got.CU, &got.Reserved, &got.Throughput, &got.Limit, &got.Shadow, &got.IP,
			&got.Person, &got.Subjects[0].By, &got.Subjects[0].Hash, &got.Fields[0].Name, &got.Fields[0].Value))
	got.Outcome, got.Duration = events.Outcome(outcome), time.Duration(nanos)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	for i, fields := 0, reflect.ValueOf(want); i < fields.NumField(); i++ {
		if name := fields.Type().Field(i).Name; fields.Field(i).IsZero() && name != "ParsedKeyID" { // which is KeyID again
			t.Errorf("this test does not cover Event.%s", name)
		}
	}
}

func randomEvent(r *rand.Rand, names int) events.Event {
	name := func() string { return fmt.Sprint("é\x00", r.IntN(names)) }
	e := events.Event{
		Duration: time.Duration(r.IntN(1e6)) * time.Microsecond, RequestID: r.Uint64(), IP: r.Uint64(), Person: r.Uint64(),
		Account: name(), KeyID: name(), Plan: name(), Route: name(), Method: name(), Call: name(), Limit: pick(r, "", name()),
		Status: uint16(r.Uint32()), Outcome: events.Outcome(r.IntN(4)), Billed: r.IntN(2) == 0,
		CU: r.Int64(), Reserved: r.Int64(), Throughput: r.Int64(), Shadow: []string{},
	}
	for range r.IntN(3) {
		e.Shadow = append(e.Shadow, name())
	}
	for range r.IntN(3) {
		e.Subjects = append(e.Subjects, events.Subject{By: name(), Hash: r.Uint64()})
	}
	for range r.IntN(3) {
		e.Fields = append(e.Fields, events.Field{Name: name(), Value: name()})
	}
	return e
}

// A dictionary of more than 256 names has wider keys.
func TestEveryFieldIsReadBackFromRowsThatAreUsedAgain(t *testing.T) {
	t.Parallel()
	l, r, rows := migrated(t, chdbtest.DSN(t)), rand.New(rand.NewPCG(7, 8)), newEventRows()
	var want []events.Event
	for seq, names := range []int{3, 1000, 2} {
		batch := events.Batch{Boot: 1, Seq: uint64(seq), Events: make([]events.Event, 500)}
		for i := range batch.Events {
			batch.Events[i] = randomEvent(r, names)
			batch.Events[i].Time = at("2024-03-01T00:00:00Z").UnixNano() + int64(len(want)+i)
		}
		want = append(want, batch.Events...)
		rows.reset()
		halfBad := events.Batch{Boot: 2, Events: []events.Event{want[0], {Time: -1}}}
		expect.Contains(t, "a bad time", fmt.Sprint(rows.add(encode(t, halfBad)[0], time.Now())), "outside the years")
		expect.NoError(t, rows.add(encode(t, batch)[0], time.Now()))
		// The first attempt fails once its columns are encoded.
		expect.NoError(t, l.conn.Exec(t.Context(), "ALTER TABLE event_rows ADD CONSTRAINT refuse CHECK boot = 0"))
		expect.Contains(t, "a failed insert", fmt.Sprint(l.insertEvents(t.Context(), rows)), "refuse")
		expect.NoError(t, l.conn.Exec(t.Context(), "ALTER TABLE event_rows DROP CONSTRAINT refuse"))
		expect.NoError(t, l.insertEvents(t.Context(), rows))
	}
	expect.NoError(t, l.Scan(t.Context(), Scan{To: time.Now()}, func(e *Event) error {
		if len(want) == 0 || !reflect.DeepEqual(e.Event, want[0]) {
			return fmt.Errorf("read %+v with %d events left", e.Event, len(want))
		}
		want = want[1:]
		return nil
	}))
	expect.Equal(t, "events not read", len(want), 0)
}
