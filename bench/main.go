// Command bench measures Weir and its peers in one run, interleaved, and prints the table of docs/performance.md.
//
// It needs wrk, nginx and redis-server on PATH, and builds Weir and Gubernator itself. All traffic is on loopback.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

var (
	only    = flag.String("only", "", "the works to run, with commas (default: all)")
	rounds  = flag.Int("rounds", 3, "how many turns each contender gets; the median counts")
	turn    = flag.Duration("turn", 2*time.Second, "the length of one turn")
	sustain = flag.Duration("sustain", time.Minute, "the length of the pipeline's run; the ledger's count under wrk takes half")
	profile = flag.String("cpuprofile", "", "write this process's CPU profile to a file")
	stored  = flag.Int("events", 20_000_000, "how many events the ledger holds for queries and deduplication")
)

// keyCount is how many keys and accounts a work spreads its requests over, unless it says otherwise.
const keyCount = 10_000

var works = []struct {
	name string
	run  func(*run)
}{
	{"middleware", middleware},
	{"decision", decision},
	{"memory", memory},
	{"check", check},
	{"rls", rls},
	{"proxy", proxy},
	{"count", count},
	{"pipeline", pipeline},
	{"cloudevents", cloudEvents},
	{"ledger", queries},
}

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		play(role, os.Args[1:])
		return
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *profile != "" {
		ok(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	tools := must(os.MkdirTemp("", "weir-bench-"))
	defer os.RemoveAll(tools)
	fmt.Println("| Work | Weir | Peer | Ratio | Target | |\n|---|--:|---|--:|--:|---|")
	for _, w := range works {
		if *only == "" || slices.Contains(strings.Split(*only, ","), w.name) {
			perform(ctx, tools, w.run)
		}
	}
}

// A run is one work's scratch folder, and what it must stop when it ends.
type run struct {
	ctx        context.Context
	dir, tools string
	cleanups   []func()
}

func perform(ctx context.Context, tools string, work func(*run)) {
	r := &run{ctx: ctx, tools: tools, dir: must(os.MkdirTemp(tools, ""))}
	defer os.RemoveAll(r.dir)
	defer func() {
		for _, f := range slices.Backward(r.cleanups) {
			f()
		}
	}()
	work(r)
}

func (r *run) atEnd(f func()) { r.cleanups = append(r.cleanups, f) }

// A failure ends the run by panicking, which stops every process that it started.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}
