package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

var endurance = flag.Duration("endurance", 4*time.Second, "how long TestEndurance runs")

// warmUp is how long a process takes to reach its steady footprint: the log is trimmed, and an idle heap collected, only
// every minute or two. A run too short for that checks the ledger and the counters alone.
const warmUp = 3 * time.Minute

const endurancePolicy = `
plans:
  p:
    limits:
      - {name: second, requests: 40, per: 1s}
      - {name: device, requests: %d, per: 5s, by: "header:X-Device"}
      - {name: busy, concurrent: 100, by: account}
      - {name: daily, cu: 10000000, per: day}
`

// A footprint is what must not grow with time. The ledger's own files grow with its events, and are not part of it.
type footprint struct{ heap, goroutines, files, disk int64 }

func (p *process) footprint() (f footprint) {
	f.heap, f.goroutines = p.sample("go_memstats_next_gc_bytes"), p.sample("go_goroutines")
	f.files = p.sample("process_open_fds")
	for _, folder := range []string{"nats", "edge"} {
		_ = filepath.WalkDir(filepath.Join(p.dir, "weir-data", folder), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil { // files come and go
					f.disk += info.Size()
				}
			}
			return nil
		})
	}
	return f
}

// TestEndurance churns keys, subjects and the policy throughout. Restarts would hide a leak, so they are all in the first
// third, and the second third is compared with the last.
func TestEndurance(t *testing.T) {
	t.Parallel()
	path := writePolicy(t, fmt.Sprintf(endurancePolicy, 1))
	s := up(t, "--policy", path, "--upstream", startUpstream(t))
	weir := s.edges[0]
	callers := make([]*caller, 20)
	for i := range callers {
		callers[i] = s.newCaller("p", "")
	}
	var thirds [3][]footprint
	restarts, rounds, began := 0, 0, time.Now()
	for third := 0; third < len(thirds); rounds++ {
		old := callers[rounds%len(callers)]
		callers[rounds%len(callers)] = old.withNewKey()
		old.revoke()
		if rounds%10 == 0 {
			expect.NoError(t, os.WriteFile(path+".new", fmt.Appendf(nil, endurancePolicy, 2+rounds), 0o600))
			expect.NoError(t, os.Rename(path+".new", path))
		}
		pace := time.After(250 * time.Millisecond)
		for i := range 200 {
			callers[i*i%len(callers)].one(request{path: "/hello", cu: 1, header: headers{"X-Device": fmt.Sprint(rounds, "-", i)}})
		}
		<-pace
		thirds[third] = append(thirds[third], weir.footprint())
		if third == 0 && rounds%200 == 0 {
			s.expectLedger() // a kill may cost the last few milliseconds
			weir.stop([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[restarts%2])
			weir.start()
			weir.ready()
			restarts++
		}
		if time.Since(began) > *endurance*time.Duration(third+1)/3 {
			third++
		}
	}
	s.expectLedger()

	for name, figure := range map[string]struct {
		of    func(footprint) int64
		slack int64
	}{
		"heap":       {func(f footprint) int64 { return f.heap }, 32 << 20},
		"goroutines": {func(f footprint) int64 { return f.goroutines }, 30},
		"open files": {func(f footprint) int64 { return f.files }, 20},
		"disk":       {func(f footprint) int64 { return f.disk }, 16 << 20},
	} {
		peak := func(samples []footprint) int64 {
			return figure.of(slices.MaxFunc(samples, func(a, b footprint) int { return cmp.Compare(figure.of(a), figure.of(b)) }))
		}
		before, after := peak(thirds[1]), peak(thirds[2])
		if t.Logf("%s: at most %d in the second third, and %d in the last", name, before, after); after > before+figure.slack && *endurance >= 3*warmUp {
			t.Errorf("%s grew", name)
		}
	}
	folder, err := programs()
	expect.NoError(t, err)
	out, err := exec.Command(filepath.Join(folder, "weir"), "verify", "--api", weir.api, "--admin-token", adminToken).CombinedOutput()
	t.Logf("after %d requests, %d keys and %d restarts: %s", 200*rounds, rounds, restarts, strings.TrimSpace(string(out)))
	expect.NoError(t, err)
}
