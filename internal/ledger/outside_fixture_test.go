package ledger

import (
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/pkg/events"
)

var (
	fixtureEvents = []cloudevent.Event{{
		Source: "worker", ID: "job-17", Type: "completion", Account: "acme", Time: time.Unix(1780000000, 5),
		Fields: []events.Field{{Name: "usage.tokens", Value: "812.5"}},
	}}
	fixtureVoid = Void{
		ID: "outage", Reason: "our outage", Source: "worker", Event: "job-17", Account: "acme", Type: "completion",
		From: time.Unix(1780000000, 0), To: time.Unix(1780003600, 0),
	}
)

func TestOutsideFixturesOpen(t *testing.T) {
	for name, want := range map[string]entry{"events": {events: fixtureEvents}, "void": {void: &fixtureVoid}} {
		data, err := os.ReadFile("testdata/outside-" + name + "-v1.bin")
		if err != nil {
			t.Fatal(err)
		}
		got := readEntry(bus.OutsideMessage{Data: data})
		if got.fault != nil || !reflect.DeepEqual(got.events, want.events) || !reflect.DeepEqual(got.void, want.void) {
			t.Errorf("%s: read %+v, want %+v", name, got, want)
		}
	}
}
