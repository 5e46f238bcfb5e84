package sim_test

import (
	"flag"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/sim"
	"github.com/weirmeter/weir/pkg/meter"
)

var seeds = flag.Uint64("seeds", 1, "how many seeds each property runs with")

// cells pairs each rule with each size of fleet, taking the shapes in turn. The table command runs every combination.
func cells(t *testing.T, rules []sim.Rule, check func(*testing.T, sim.Cell)) {
	for seed := range *seeds {
		for i, rule := range rules {
			for j, edges := range []int{1, 4, 16} {
				c := sim.Cell{Rule: rule, Edges: edges, Shape: sim.Shapes[(int(seed)+2*i+j+1)%len(sim.Shapes)], Seed: seed}
				t.Run(c.String(), func(t *testing.T) { check(t, c) })
			}
		}
	}
}

var (
	second, tenSeconds, units, minute, quota50, quotaMillion = sim.Rules[0], sim.Rules[1], sim.Rules[2], sim.Rules[3], sim.Rules[4], sim.Rules[5]

	fixed  = sim.Rule{Name: "fixed", Limit: meter.Limit{Kind: meter.Fixed, Max: 10, Per: time.Second, Dearest: 1}, Costs: []int64{1}}
	bucket = sim.Rule{Name: "bucket", Limit: meter.Limit{Kind: meter.Bucket, Max: 10, Per: time.Second, Dearest: 1}, Costs: []int64{1}}
	// A cost that does not divide the limit wastes part of each window, and so must the repayment of debt.
	uneven = sim.Rule{Name: "uneven", Limit: meter.Limit{Max: 100, Per: time.Second, Dearest: 26}, Costs: []int64{26}}
)

func TestAsyncStaysNearOneExactLimiter(t *testing.T) {
	cells(t, []sim.Rule{second, uneven}, func(t *testing.T, c sim.Cell) {
		if w, o := c.Overload(1000); math.Abs(o.Error()) > 0.03 || w.Waits > 0 {
			t.Errorf("admitted %d against %d, with %d waits", o.Admitted, o.Reference, w.Waits)
		}
	})
}

func TestStrictIsNeverExceeded(t *testing.T) {
	cells(t, []sim.Rule{second, units, fixed, quota50}, func(t *testing.T, c sim.Cell) {
		c, windows := c.Strict(), 20
		if c.Rule.Limit.Kind.IsQuota() {
			c.Rule.Span, windows = 10*time.Second, 2
		}
		w, chaos := c.Chaos(windows)
		for name, o := range map[string]*sim.Outcome{"chaos": chaos, "restarts": c.Restarts(windows)} {
			if peak := o.Peak(c.Rule.Limit); peak > c.Rule.Limit.Max || peak == 0 {
				t.Errorf("%s: %d in one window", name, peak)
			}
		}
		if w.LongestWait > meter.MaxWait {
			t.Errorf("a request waited %v", w.LongestWait)
		}
	})
}

func brief(rules ...sim.Rule) []sim.Rule {
	for i := range rules {
		rules[i].Span = 20 * time.Second
	}
	return rules
}

func TestAQuotaIsUsedWhole(t *testing.T) {
	cells(t, brief(quota50, quotaMillion), func(t *testing.T, c sim.Cell) {
		if c.Shape == sim.Burst {
			c.Edges = min(c.Edges, 2)
		}
		if _, o := c.Overload(1); o.Admitted != c.Rule.Limit.Max {
			t.Errorf("admitted %d", o.Admitted)
		}
		if c.Edges > 2 {
			if part := c.Stranded(); part < 0 || part > 0.001+1e-9 {
				t.Errorf("a killed edge stranded %.3f%%", 100*part)
			}
		}
	})
}

func TestACompliantClientIsNeverRefused(t *testing.T) {
	cells(t, append(brief(quota50), second, units, bucket), func(t *testing.T, c sim.Cell) {
		for _, mode := range []sim.Cell{c, c.Strict()} {
			if _, o := mode.Compliant(5); o.Refused+o.Unavailable > 0 || o.Calls == 0 {
				t.Errorf("strict %v: of %d calls, %d refused and %d unavailable", mode.Rule.Limit.Strict, o.Calls, o.Refused, o.Unavailable)
			}
		}
	})
}

func TestASequentialClientSeesOneEdge(t *testing.T) {
	cells(t, append(brief(quota50), second, tenSeconds, units, minute, fixed, bucket), func(t *testing.T, c sim.Cell) {
		if o := c.Sequential(2); o.Different > 0 || o.Calls == 0 {
			t.Errorf("%d of %d verdicts differ", o.Different, o.Calls)
		}
	})
}

func TestALargeQuotaRarelyWaits(t *testing.T) {
	c := sim.Cell{Rule: quotaMillion, Edges: 4, Shape: sim.Even}
	if w, o := c.Compliant(1); o.Calls < 9000 || w.Waits*100 >= o.Calls {
		t.Errorf("%d of %d calls waited", w.Waits, o.Calls)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	c := sim.Cell{Rule: units, Edges: 4, Shape: sim.Flood, Seed: 7}.Strict()
	w1, first := c.Chaos(20)
	w2, again := c.Chaos(20)
	c.Seed++
	_, other := c.Chaos(20)
	if !reflect.DeepEqual(first, again) || w1.BudgetBytes != w2.BudgetBytes || reflect.DeepEqual(first, other) {
		t.Error("the run does not follow from its seed alone")
	}
}
