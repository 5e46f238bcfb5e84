// Command table prints the simulated accuracy table of docs/fleet.md.
package main

import (
	"flag"
	"fmt"
	"math"
	"strings"

	"github.com/weirmeter/weir/internal/sim"
)

var (
	windows = flag.Int("windows", 1000, "windows of overload for each async limit")
	seed    = flag.Uint64("seed", 1, "seed of every run")
	only    = flag.String("rule", "", "run only the rules whose name holds this")
)

// sideWindows is the length of the runs that look for one wrong verdict, rather than measure a total.
const sideWindows = 20

func main() {
	flag.Parse()
	fmt.Println("| Rate limit | Edges | even | 90/10 | hopping | burst | flood | Budget bytes a request | `strict`: most over | Compliant calls refused | Sequential verdicts changed | `async` waits |")
	fmt.Println("|---" + strings.Repeat("|--:", 11) + "|")
	each(false, rateRow)
	fmt.Println("\n| Quota | Edges | Least used | Most over | Stranded by a kill | Compliant calls refused | Sequential verdicts changed | Waits, but for bursts |")
	fmt.Println("|---" + strings.Repeat("|--:", 7) + "|")
	each(true, quotaRow)
}

func each(quotas bool, row func(cells []sim.Cell)) {
	for _, rule := range sim.Rules {
		if rule.Limit.Kind.IsQuota() != quotas || !strings.Contains(rule.Name, *only) {
			continue
		}
		for _, edges := range []int{1, 4, 16} {
			var cells []sim.Cell
			for _, shape := range sim.Shapes {
				cells = append(cells, sim.Cell{Rule: rule, Edges: edges, Shape: shape, Seed: *seed})
			}
			fmt.Printf("| %s | %d ", rule.Name, edges)
			row(cells)
			fmt.Println("|")
		}
	}
}

// over returns the most by which a strict limit was exceeded, through restarts and through chaos.
func over(c sim.Cell, windows int) int64 {
	_, chaos := c.Chaos(windows)
	return max(chaos.Peak(c.Rule.Limit), c.Restarts(windows).Peak(c.Rule.Limit), c.Rule.Limit.Max) - c.Rule.Limit.Max
}

func rateRow(cells []sim.Cell) {
	var refused, changed, waits int
	var excess int64
	var bytes float64
	for _, c := range cells {
		w, o := c.Overload(*windows)
		fmt.Printf("| %+.1f%% ", 100*o.Error())
		if waits += w.Waits; c.Shape == sim.Even {
			bytes = float64(w.BudgetBytes) / float64(o.Calls)
		}
		for _, mode := range []sim.Cell{c, c.Strict()} {
			_, o = mode.Compliant(sideWindows)
			refused += o.Refused + o.Unavailable
		}
		changed += c.Sequential(sideWindows).Different
		excess = max(excess, over(c.Strict(), sideWindows))
	}
	fmt.Printf("| %.0f | %d | %d | %d | %d ", bytes, excess, refused, changed, waits)
}

func quotaRow(cells []sim.Cell) {
	var refused, changed int
	var excess int64
	used, stranded, waits := int64(math.MaxInt64), 0.0, 0.0
	for _, c := range cells {
		_, o := c.Overload(2)
		used = min(used, o.Admitted)
		excess = max(excess, o.Admitted-c.Rule.Limit.Max, over(c, 2))
		if c.Edges > 1 {
			stranded = max(stranded, c.Stranded())
		}
		w, o := c.Compliant(2)
		if refused += o.Refused + o.Unavailable; c.Shape != sim.Burst {
			waits = max(waits, float64(w.Waits)/float64(o.Calls))
		}
		changed += c.Sequential(1).Different
	}
	fmt.Printf("| %d | %d | %.2f%% | %d | %d | %.2f%% ", used, excess, 100*stranded, refused, changed, 100*waits)
}
