package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weirmeter/weir/pkg/policy"
)

// The built-in meters. A policy's meter with one of the names that it is free to use takes that one's place.
const (
	// Requests counts admitted requests.
	Requests = policy.MeterRequests
	// Refused counts requests that were over a limit.
	Refused = policy.MeterRefused
	// CU sums the cost of billed requests.
	CU = policy.MeterCU
	// Shadowed counts, for each shadow limit, the requests that it would have refused. Its "limit" is that shadow limit.
	Shadowed = "shadowed"
	// The latencies are exact percentiles, by nearest rank, of how many milliseconds admitted requests took.
	LatencyP50 = "latency_p50"
	LatencyP95 = "latency_p95"
	LatencyP99 = "latency_p99"
	// OutsideEvents counts outside events. Its dimensions are account and type.
	OutsideEvents = "outside_events"
)

// A reading says how to answer for one meter. Its strings are SQL.
type reading struct {
	rollup *rollup
	// Columns are taken from each fact or row that meets the condition, and Total reduces them.
	Columns, condition, Total string
	// KeepZero says that 0 is a value, and not the absence of usage.
	KeepZero  bool
	PerShadow bool
	// rawOnly says that no rollup has the columns.
	rawOnly    bool
	dimensions map[string]dimension
}

// A dimension is text that is read alike from facts and rollups, unless it is rawOnly.
type dimension struct {
	sql     string
	rawOnly bool
}

var requestDimensions = map[string]dimension{
	"account": {sql: "account"},
	"key":     {sql: "key"},
	"plan":    {sql: "plan"},
	"route":   {sql: "route"},
	"method":  {sql: "method"},
	"call":    {sql: "call"},
	"status":  {sql: "toString(status)"},
	"limit":   {sql: "limit_name"},
}

var builtIn = func() map[string]reading {
	sum := func(column string) reading {
		return reading{rollup: requestRollup, Columns: column + " AS amount", condition: "true", Total: "sum(amount)", dimensions: requestDimensions}
	}
	latency := func(rank string) reading {
		return reading{
			rollup: requestRollup, Columns: "duration_us", condition: "requests > 0", KeepZero: true, rawOnly: true, dimensions: requestDimensions,
			Total: "toDecimal128(quantileExactWeighted(" + rank + ")(duration_us, 1), 3) / 1000",
		}
	}
	shadowed := sum("events")
	shadowed.PerShadow, shadowed.dimensions = true, maps.Clone(requestDimensions)
	shadowed.dimensions["limit"] = dimension{sql: "shadow_name"}
	return map[string]reading{
		Requests: sum("requests"), Refused: sum("refused"), CU: sum("cu"), Shadowed: shadowed,
		LatencyP50: latency("0.5"), LatencyP95: latency("0.95"), LatencyP99: latency("0.99"),
		OutsideEvents: meterReading(typeRollup, policy.Count, []string{"type"}),
	}
}()

func meterReading(r *rollup, aggregate policy.Aggregate, fields []string) reading {
	read := reading{rollup: r, Columns: "amount", condition: "events > 0", dimensions: map[string]dimension{}}
	switch aggregate {
	case policy.Count, policy.Sum:
		read.Total = "sum(amount)"
	case policy.Max:
		read.Total, read.KeepZero = "max(amount)", true
	case policy.Latest:
		read.Columns, read.Total, read.KeepZero = "amount, turn", "argMax(amount, (turn, amount))", true
	case policy.Unique:
		read.Columns, read.Total = "member", "uniqExact(member)"
	}
	if r.Raw == rawRequests {
		for name, d := range requestDimensions {
			read.dimensions[name] = dimension{sql: d.sql, rawOnly: true}
		}
	}
	for i, name := range slices.Sorted(slices.Values(fields)) {
		read.dimensions[name] = dimension{sql: fmt.Sprintf("groups[%d]", i+1)}
	}
	read.dimensions["account"] = requestDimensions["account"]
	return read
}

func readingOf(name string, meters map[string]*policy.Meter) (reading, bool) {
	if m := meters[name]; m != nil {
		return meterReading(meterRollup(m), m.Aggregate, m.GroupBy), true
	}
	read, ok := builtIn[name]
	return read, ok
}

// MeterNames returns, in order, the names that a query with these meters can ask for.
func MeterNames(meters map[string]*policy.Meter) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(builtIn)), maps.Keys(meters))
	slices.Sort(all)
	return slices.Compact(all)
}

// Dimensions returns, in order, what a meter can be grouped and filtered by.
func Dimensions(name string, meters map[string]*policy.Meter) []string {
	read, _ := readingOf(name, meters)
	return slices.Sorted(maps.Keys(read.dimensions))
}

// MetersOf returns the meters of a policy, which may be nil.
func MetersOf(p *policy.Policy) map[string]*policy.Meter {
	if p == nil {
		return nil
	}
	return p.Meters
}

// MeteredTypes returns the types of event that some meter reads.
func MeteredTypes(meters map[string]*policy.Meter) map[string]bool {
	types := map[string]bool{}
	for _, m := range meters {
		types[m.Event] = true
	}
	return types
}
