//go:build unix

package events_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/events"
)

// again runs the calling test in a child process, in which it finds the spool's folder in the environment.
func again(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(patient(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "EVENTS_TEST_SPOOL="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestAKilledProcessKeepsWhatItSpooled(t *testing.T) {
	if dir := os.Getenv("EVENTS_TEST_SPOOL"); dir != "" {
		r := open(t, events.Config{Dir: dir, Sink: awaySink()})
		for i := range 30_000 {
			record(r, i, i+1)
			fmt.Println(r.Stats().Events)
			time.Sleep(time.Millisecond)
		}
		return
	}
	dir := t.TempDir()
	child := again(t, dir)
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	// The latest batch may be sealed and not yet written, so spooled trails by one.
	var recorded, sealed, spooled int
	for lines := bufio.NewScanner(out); lines.Scan(); recorded++ {
		n, err := strconv.Atoi(lines.Text())
		must(t, err)
		if n > sealed {
			spooled, sealed = sealed, n
		}
		if spooled >= 100 {
			_ = child.Process.Kill()
		}
	}
	if err := child.Wait(); err == nil {
		t.Fatal("the child was not killed")
	}
	s, _ := replay(t, dir)
	if len(s.counts) < spooled {
		t.Errorf("%d of %d spooled events came", len(s.counts), spooled)
	}
	t.Logf("lost %d events, at one a millisecond", recorded-len(s.counts))
}

// A limit on the size of files fails a write part of the way through, as a full disk does.
func TestAFullDiskLosesNothing(t *testing.T) {
	dir := os.Getenv("EVENTS_TEST_SPOOL")
	if dir == "" {
		if out, err := again(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 10_000, Max: usual.Max}))
	s := upSink()
	r := open(t, events.Config{Dir: dir, Sink: s})
	record(r, 0, 20_000)
	eventually(t, "Full", r.Full)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, r.Flush(patient(t)))
	s.expect(t, 20_000)
	if stats := r.Stats(); stats.Full || stats.TimesFull == 0 || stats.Corrupt != 0 {
		t.Errorf("%+v", stats)
	}
}
