package events_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/events"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, b events.Batch) []byte {
	t.Helper()
	data, err := b.Encode()
	must(t, err)
	return data
}

// fixture is what testdata/batch.v1 holds. Every part of an event occurs in it.
var fixture = events.Batch{Boot: 0x0123456789abcdef, Seq: 300, Charges: []byte("charges"), Events: []events.Event{
	{
		Time: 1780000000123456789, Duration: 1500 * time.Microsecond, Account: "acme", KeyID: "k1", Plan: "pro",
		Route: "POST /rpc", Method: "POST", Call: "eth_call", Status: 200, Billed: true, CU: 26, Reserved: 20, Throughput: 10,
		Shadow: []string{"trial", "burst"}, IP: 1 << 63, Person: 42, Subjects: []events.Subject{{By: "json:order", Hash: 7}},
		Fields: []events.Field{{Name: "input", Value: "812"}, {Name: "model", Value: "größe"}},
	},
	{
		Time: 1780000000123000000, RequestID: 99, Account: "acme", KeyID: "k2", Plan: "pro", Route: "POST /rpc", Method: "POST",
		Status: 429, Outcome: events.Refused, Reserved: 20, Throughput: 10, Limit: "second",
	},
	{Time: 1780000000124000000, RequestID: 100, Method: "GET", Status: 401, Outcome: events.Rejected},
}}

// fixture2 is what testdata/batch.v2 holds. It adds what that version shortens.
var fixture2 = events.Batch{Boot: 1, Seq: 2, Events: slices.Concat(fixture.Events, []events.Event{
	{Time: 1780000000125000000, Account: "customer-17", KeyID: "key_0123456789abcxyz", IP: 5},
	{Time: 1780000000126000000, Account: "customer-2", KeyID: "key_zzzzzzzzzzzzzzzz", IP: 5},
	{Time: 1780000000127000000, Account: "custard & co", KeyID: "key_0123456789abcdeu"},
})}

func TestEveryVersionOfABatchOpens(t *testing.T) {
	for file, want := range map[string]events.Batch{"testdata/batch.v1": fixture, "testdata/batch.v2": fixture2} {
		data, err := os.ReadFile(file)
		must(t, err)
		got, err := events.Decode(data)
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", file, got)
		}
	}
}

func TestTheDecoderKnowsTheSpanOfABatch(t *testing.T) {
	var d events.Decoder
	must(t, d.Reset(encode(t, fixture)))
	if d.Earliest != fixture.Events[1].Time || d.Latest != fixture.Events[2].Time {
		t.Errorf("from %d to %d", d.Earliest, d.Latest)
	}
}

func randomEvent(r *rand.Rand) events.Event {
	text := func() string {
		texts := []string{
			"", "", "a", "b", "größe", strings.Repeat("x", events.MaxText), "xxxxxxxx", "xxxxxxxö", "xxxxxxxä",
			"key_0123456789abcdef", fmt.Sprintf("key_%016x", r.Uint64()), "key_0123456789ABCDEF",
		}
		return texts[r.IntN(len(texts))]
	}
	number := func() uint64 { return []uint64{0, 0, 1, r.Uint64()}[r.IntN(4)] }
	e := events.Event{
		Time: int64(number()), Duration: time.Duration(number()).Truncate(time.Microsecond), RequestID: number(),
		Account: text(), KeyID: text(), Plan: text(), Route: text(), Method: text(), Call: text(), Limit: text(),
		Status: uint16(number()), Outcome: events.Outcome(r.IntN(3)), Billed: r.IntN(2) == 0,
		CU: int64(number()), Reserved: int64(number()), Throughput: int64(number()), IP: number(), Person: number(),
	}
	for range r.IntN(4) {
		switch r.IntN(3) {
		case 0:
			e.Shadow = append(e.Shadow, text())
		case 1:
			e.Subjects = append(e.Subjects, events.Subject{By: text(), Hash: number()})
		default:
			e.Fields = append(e.Fields, events.Field{Name: text(), Value: text()})
		}
	}
	return e
}

func TestAnyBatchSurvivesEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		want := events.Batch{Boot: r.Uint64(), Seq: r.Uint64()}
		for range r.IntN(40) {
			want.Events = append(want.Events, randomEvent(r))
		}
		got, err := events.Decode(encode(t, want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: got %+v, want %+v", err, got, want)
		}
	}
}

// hugeEvent is past every bound.
func hugeEvent() events.Event {
	long := "x" + strings.Repeat("€", events.MaxText)
	e := events.Event{Account: long, KeyID: long, Plan: long, Route: long, Method: long, Call: long, Limit: long}
	for range events.MaxItems + 1 {
		e.Shadow = append(e.Shadow, long)
		e.Subjects = append(e.Subjects, events.Subject{By: long})
		e.Fields = append(e.Fields, events.Field{Name: long, Value: long})
	}
	return e
}

func TestAnEventPastTheBoundsIsClipped(t *testing.T) {
	b, err := events.Decode(encode(t, events.Batch{Events: []events.Event{hugeEvent()}}))
	must(t, err)
	e, want := b.Events[0], "x"+strings.Repeat("€", (events.MaxText-1)/3)
	if e.Account != want || e.Shadow[0] != want || e.Subjects[0].By != want || e.Fields[0].Value != want {
		t.Errorf("clipped to %q", e.Account)
	}
	if len(e.Shadow) != events.MaxItems || len(e.Subjects) != events.MaxItems || len(e.Fields) != events.MaxItems {
		t.Errorf("kept %d, %d and %d items", len(e.Shadow), len(e.Subjects), len(e.Fields))
	}
	if _, err := (events.Batch{Events: make([]events.Event, events.MaxEvents+1)}).Encode(); err == nil {
		t.Error("encoded too many events")
	}
}

func TestEveryCutAndEveryFlippedBitIsAnError(t *testing.T) {
	data := encode(t, fixture)
	for i := range data {
		if _, err := events.Decode(data[:i]); !errors.Is(err, events.ErrCorrupt) {
			t.Fatalf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			want := events.ErrCorrupt
			if i == 2 {
				want = events.ErrVersion
			}
			bad := bytes.Clone(data)
			bad[i] ^= 1 << bit
			if _, err := events.Decode(bad); !errors.Is(err, want) {
				t.Fatalf("bit %d of byte %d: %v", bit, i, err)
			}
		}
	}
}

func TestReadHeaderLeavesTheEventsAlone(t *testing.T) {
	data := encode(t, fixture)
	clear(data[len(data)-20:])
	var h events.Header
	if n := testing.AllocsPerRun(10, func() { h, _ = events.ReadHeader(data) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if want := (events.Header{Boot: fixture.Boot, Seq: 300, Count: 3, Charges: fixture.Charges}); !reflect.DeepEqual(h, want) {
		t.Errorf("got %+v", h)
	}
}

// FuzzDecode also wraps its input in valid checksums, which a fuzzer would never find, to reach the events' parser.
func FuzzDecode(f *testing.F) {
	whole, empty := encode(f, events.Batch{Seq: 300, Charges: fixture.Charges, Events: fixture2.Events}), encode(f, events.Batch{Events: []events.Event{{}}})
	f.Add(whole, byte(0))
	f.Add(empty, byte(0))
	f.Add(whole[26:len(whole)-4], byte(6))
	f.Add([]byte{0, 0x70, 0, 0, 0xff}, byte(1))
	checksummed := func(b []byte) []byte {
		return binary.LittleEndian.AppendUint32(bytes.Clone(b), crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)))
	}
	f.Fuzz(func(t *testing.T, data []byte, count byte) {
		header := append([]byte("WB?boot-id.\x01"), count&0x7f, 0)
		header[2] = 2 - count>>7 // the version
		for _, input := range [][]byte{data, append(checksummed(header), checksummed(data)...)} {
			b, err := events.Decode(input)
			if err != nil {
				if !errors.Is(err, events.ErrCorrupt) && !errors.Is(err, events.ErrVersion) {
					t.Fatal(err)
				}
				continue
			}
			if again, err := events.Decode(encode(t, b)); err != nil || !reflect.DeepEqual(again, b) {
				t.Fatalf("%v: got %+v, want %+v", err, again, b)
			}
		}
	})
}

// traffic is admitted requests from n keys over a few routes.
func traffic(n int) []events.Event {
	r, all := rand.New(rand.NewPCG(3, 4)), make([]events.Event, n)
	for i := range all {
		all[i] = events.Event{
			Time: 1780000000000000000 + int64(i)*2500, Duration: time.Duration(r.IntN(5000)) * time.Microsecond,
			Account: fmt.Sprint("account-", i), KeyID: fmt.Sprintf("key_%016x", r.Uint64()), Plan: "pro",
			Route: []string{"GET /v1/items/{id}", "GET /v1/search", "GET /v1/users/{id}"}[r.IntN(3)], Method: "GET",
			Status: 200, Billed: true, CU: 1, Reserved: 1, Throughput: 1, IP: r.Uint64(),
		}
	}
	return all
}

func BenchmarkDecoder(b *testing.B) {
	const n = 2000
	data := encode(b, events.Batch{Events: traffic(n)})
	var d events.Decoder
	var cu int64
	b.ReportAllocs()
	for b.Loop() {
		must(b, d.Reset(data))
		for _, e := range d.Events() {
			cu += e.CU
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(cu), "ns/event")
	b.ReportMetric(float64(len(data))/n, "bytes/event")
}
