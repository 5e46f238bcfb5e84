package cloudevent_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

const head = `{"specversion":"1.0","id":"1","source":"s","type":"job","subject":"acme"`

func read(body string) ([]cloudevent.Event, error) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	batch, err := cloudevent.ReadJSON([]byte(body))
	if err != nil {
		return nil, err
	}
	tokens := &policy.Meter{Name: "tokens", Event: "job", Aggregate: policy.Sum, Field: "n"}
	return batch, cloudevent.Rules{Now: now, Oldest: now.AddDate(-1, 0, 0), Meters: map[string]*policy.Meter{"tokens": tokens}}.Check(batch)
}

func TestDataBecomesFields(t *testing.T) {
	for data, want := range map[string]string{
		`"data":{"n":1.50,"big":9007199254740993,"e":-1E-3,"z":-0.0}`: "[{n 1.5} {big 9007199254740993} {e -0.001} {z 0}]",
		`"data":{"a":{"b":[true,null,"x"]},"n":"007","c":null}`:       "[{a.b.0 true} {a.b.2 x} {n 007}]",
		`"data_base64":"eyJuIjoyfQ==","traceparent":"x","seq":4`:      "[{n 2}]",
		`"data":null,"time":"2026-05-01t09:00:00.5z"`:                 "[]",
	} {
		batch, err := read("\ufeff" + head + "," + data + "}\n")
		expect.NoError(t, err)
		expect.Equal(t, data, fmt.Sprint(batch[0].Fields), want)
		again, err := read(string(batch[0].AppendJSON(nil)))
		expect.NoError(t, err)
		expect.Equal(t, "written and read again", fmt.Sprint(again), fmt.Sprint(batch))
	}
}

func TestASmallBatchCannotStandForAHugeOne(t *testing.T) {
	event := head + `,"data":{"` + strings.Repeat("n", 120) + `":[` + strings.Repeat("1,", 255) + `1]}}`
	_, err := read("[" + strings.Repeat(event+",", 600) + event + "]")
	expect.Contains(t, "the refusal", fmt.Sprint(err), "pass 16 MiB")
}

func TestBadEventsNameTheirCause(t *testing.T) {
	with := func(rest string) string { return head + "," + rest + "}" }
	for body, cause := range map[string]string{
		``:                                                     "empty",
		`[` + head + `},7]`:                                    "index 1: it is not a JSON object",
		`[` + head + `}`:                                       "not valid JSON",
		head + `}` + head + `}`:                                "as an array",
		`{"id":"1"}`:                                           "specversion",
		with(`"id":"2"`):                                       "duplicate",
		with(`"time":"yesterday"`):                             "RFC 3339",
		with(`"time":""`):                                      "time is empty",
		with(`"time":1780000000`):                              "must be a string",
		with(`"time":"0001-01-01T00:00:00Z"`):                  "RFC 3339",
		with(`"time":"1970-01-01T00:00:00Z"`):                  "retention",
		with(`"time":"2026-06-03T00:00:00Z"`):                  "future",
		with(`"data":{"n":"NaN"}`):                             "tokens reads the field n, which is not a number",
		with(`"data":{"n":NaN}`):                               "not valid JSON",
		with(`"data":{"n":true}`):                              "not a number",
		with(`"data":{"n":{"value":1}}`):                       "not a number",
		with(`"data":{"n":1e999999999}`):                       "30 digits",
		with(`"data":{"n":"1e-31"}`):                           "30 digits",
		with(`"data":"text"`):                                  "JSON object",
		with(`"data":{"a.b":1,"a":{"b":2}}`):                   "a.b twice",
		with(`"data":{"a":` + strings.Repeat("[", 9999) + `}`): "nested",
		with(`"data":{"a":[` + strings.Repeat("1,", 300) + `1]}`):          "256 fields",
		with(`"data":{"a":"` + strings.Repeat("x", 70_000) + `"}`):         "larger than",
		"[" + strings.Repeat(head+"},", cloudevent.MaxBatch) + head + "}]": "split it",
		strings.Replace(head, "job", "request", 1) + "}":                   "reserved",
		strings.Replace(head, "subject", "user", 1) + "}":                  "subject must be the account",
	} {
		if _, err := read(body); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.150s gave %v, want %q", body, err, cause)
		}
	}
}

func TestBinaryHeadersArePercentDecoded(t *testing.T) {
	header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"100%"}, "Ce-Source": {"s"}, "Ce-Type": {"job"}, "Ce-Subject": {"caf%C3%A9"}}
	batch, err := cloudevent.ReadHTTP(header.Get, nil)
	expect.NoError(t, err)
	expect.Equal(t, "the id and account", batch[0].ID+" "+batch[0].Account, "100% café")
}
