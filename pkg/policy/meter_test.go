package policy_test

import (
	"testing"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

func TestWhatAnEventAddsToALimit(t *testing.T) {
	p := parse(t, "meters: {m: {event: job, sum: n, where: {tier: 1.50}}}\n"+withLimit("meter: m, max: 5, per: 1m, window: bucket, burst: 7"))
	l := p.Plans["a"].Limit("l")
	equal(t, "max", l.Rule.Max, int64(5_000_000))
	equal(t, "burst", l.Whole(l.Rule.Burst), int64(7))
	equal(t, "the burst of an override", l.Override(10).Burst, int64(14_000_000))
	for value, want := range map[string]int64{
		"3": 3_000_000, "0.1": 100_000, "-2.5": -2_500_000, "1e-6": 1, "0.0000005": 1, "0.0000004": 0, "": 0, "many": 0, "NaN": 0,
		"1e999999999": 0, "9223372036854775807": meter.MaxAmount, "1e30": meter.MaxAmount, "-1e30": -meter.MaxAmount, "2e30": 0, "-1e99": 0,
	} {
		fields := []events.Field{{Name: "n", Value: value}, {Name: "tier", Value: "1.5"}}
		equal(t, value, l.Reported("job", fields), want)
		equal(t, "of another type", l.Reported("other", fields), int64(0))
		equal(t, "outside where", l.Reported("job", fields[:1]), int64(0))
	}
	fields := []events.Field{{Name: "n", Value: "812"}, {Name: "tier", Value: "1.5"}}
	equal(t, "allocations", testing.AllocsPerRun(10, func() { l.Reported("job", fields) }), 0.0)
}

func TestALimitOnABuiltInMeterIsThePlainLimit(t *testing.T) {
	for _, unit := range []string{"requests", "cu"} {
		got, want := parse(t, withLimit("max: 5, per: day, meter: "+unit)).Limits[0], parse(t, withLimit("per: day, "+unit+": 5")).Limits[0]
		equal(t, "unit", got.Unit, want.Unit)
		equal(t, "rule", got.Rule, want.Rule)
	}
}
