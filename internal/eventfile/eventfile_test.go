package eventfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/eventfile"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

func read(file string) (all []cloudevent.Event, err error) {
	o := eventfile.Options{Source: "import", Type: "job", Meters: map[string]*policy.Meter{"m": {Aggregate: policy.Sum, Field: "input_tokens"}}}
	err = eventfile.Read(strings.NewReader(file), o, func(_ int, e cloudevent.Event) error {
		e.Time = e.Time.UTC()
		all = append(all, e)
		return nil
	})
	return all, err
}

func TestEqualRowsAreTwoEventsWithTheSameIDsInAnyForm(t *testing.T) {
	want, err := read(strings.Repeat(`{"subject":"acme","time":"2026-06-13 13:00:00+0000","data":{"input_tokens":1.5}}`+"\r\n\n", 2))
	if expect.NoError(t, err); len(want) != 2 || want[0].ID == want[1].ID {
		t.Fatalf("got %v", want)
	}
	for _, file := range []string{
		"account,time,input_tokens\nacme,2026-06-13T13:00:00Z,1.5\nacme,2026-06-13 15:00+02,1.5",
		"\ufeffJune\r\nInput Tokens;Customer;Timestamp\r\n1.5;acme;6/13/2026 1:00 pm UTC\r\n;;\r\n1.5;acme;13.06.2026 13:00:00Z\r\n",
	} {
		got, err := read(file)
		expect.NoError(t, err)
		expect.Equal(t, file, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestDoubtfulFilesAreRefused(t *testing.T) {
	for file, cause := range map[string]string{
		"account,time\nacme,2026-06-01 09:00":                     "line 2: \"2026-06-01 09:00\" does not say its zone",
		"account,time\nacme,01/02/2026 09:00Z":                    "could be",
		"account,time\nacme,":                                     "not a time",
		"account;time;input_tokens\nacme;2026-06-01T09:00Z;1.200": "thousands",
		"account,time,id\nacme,2026-06-01T09:00:00Z,1.23457E+17":  "rounded",
		"account,time\n":                                          "no events",
		"\n" + `{"subject":"acme"}`:                               "line 2: a row with no id needs a time",
		"# June\n" + `{"subject":"acme"}`:                         "line 1: it is not valid JSON",
		`[{"subject":"acme"}]`:                                    "own line",
	} {
		if _, err := read(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %q", file, err, cause)
		}
	}
}

func TestATimeWithNoOffsetIsInTheZoneGiven(t *testing.T) {
	got, err := eventfile.Time("1 Jun 2026", time.FixedZone("", 3600))
	expect.NoError(t, err)
	expect.Equal(t, "the time", got.UTC().Format(time.RFC3339), "2026-05-31T23:00:00Z")
}
