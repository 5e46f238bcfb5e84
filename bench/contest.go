package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A contender takes one turn and returns its figure.
type contender struct {
	name string
	turn func() float64
}

// A score is a contender's median.
type score struct {
	name  string
	value float64
}

// contest gives the contenders a turn each to warm up, and then turns in rotation, so that noise falls on all alike.
func contest(contenders ...contender) []score {
	figures := make([][]float64, len(contenders))
	for range 1 + *rounds {
		for i, c := range contenders {
			runtime.GC()
			figures[i] = append(figures[i], c.turn())
		}
	}
	scores := make([]score, len(contenders))
	for i, c := range contenders {
		counted := figures[i][1:]
		slices.Sort(counted)
		scores[i] = score{c.name, counted[len(counted)/2]}
	}
	return scores
}

// A unit says how a figure is printed, and whether less is better.
type unit struct {
	format string
	less   bool
}

var (
	nanoseconds  = unit{"%.0f ns", true}
	milliseconds = unit{"%.1f ms", true}
	bytesEach    = unit{"%.1f B", true}
	perSecond    = unit{"%.0f/s", false}
)

// report prints one row. The ratio is how many times better Weir is; a target of 0 means that there is none.
func report(work string, u unit, weir, peer score, target float64) {
	ratio := weir.value / peer.value
	if u.less {
		ratio = 1 / ratio
	}
	goal, verdict := "", ""
	if target > 0 {
		goal, verdict = fmt.Sprintf("%gx", target), met(ratio >= target)
	}
	fmt.Printf("| %s | "+u.format+" | %s "+u.format+" | %.2fx | %s | %s |\n", work, weir.value, peer.name, peer.value, ratio, goal, verdict)
}

// reportBound prints a row whose target is a figure of Weir's own.
func reportBound(work, figure, target string, within bool) {
	fmt.Printf("| %s | %s | | | %s | %s |\n", work, figure, target, met(within))
}

func met(yes bool) string {
	if yes {
		return "met"
	}
	return "**missed**"
}

// spin runs a worker on each of n goroutines for a span of time, and returns the wall time of one call, in nanoseconds.
// A worker is told a number that walks over the keys in no simple order.
func spin(span time.Duration, n int, newWorker func() func(i int)) float64 {
	const stride, between = 7919, 64
	var calls atomic.Int64
	var stop atomic.Bool
	var wg sync.WaitGroup
	failures := make(chan any, n) // a panic here would leave the servers running
	began := time.Now()
	defer time.AfterFunc(span, func() { stop.Store(true) }).Stop()
	for g := range n {
		wg.Go(func() {
			defer func() {
				if failure := recover(); failure != nil {
					failures <- failure
				}
			}()
			work, done := newWorker(), 0 // made here, so that two workers' memory does not share a cache line
			for i := g * 4999; !stop.Load(); done += between {
				for range between {
					i += stride
					work(i)
				}
			}
			calls.Add(int64(done))
		})
	}
	if wg.Wait(); len(failures) > 0 {
		panic(<-failures)
	}
	return float64(time.Since(began)) / float64(calls.Load())
}

// allocations returns how many allocations the whole process makes for each of n calls.
func allocations(n int, work func(i int)) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range n {
		work(i)
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / float64(n)
}
