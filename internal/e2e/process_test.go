package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

const (
	adminToken = "e2e-admin-token"
	natsToken  = "e2e-nats-token"
	// shownLines is how much of each process's log a failed test prints.
	shownLines = 40
)

var (
	firstPort = rand.Int64N(20_000)
	usedPorts atomic.Int64
)

// reserve returns a free loopback address. Its port is below those that the system hands out, so it is still free when
// a killed process comes back.
func reserve(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 10_000+(firstPort+usedPorts.Add(1))%20_000)
		if l, err := net.Listen("tcp", address); err == nil {
			expect.NoError(t, l.Close())
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// A process is one of the programs. It can be started again, with the same arguments and working folder, and is killed
// when the test ends.
type process struct {
	t       testing.TB
	program string
	args    []string
	dir     string
	// api and proxy are its --api and --listen, where it has them.
	api, proxy string

	stdout, log expect.Log
	cmd         *exec.Cmd
	exited      chan struct{}
}

func launch(t testing.TB, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, program: program, args: args, dir: t.TempDir(), api: reserve(t), proxy: reserve(t)}
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			lines := strings.Split(p.log.String(), "\n")
			t.Logf("%s at %s:\n%s", program, p.api, strings.Join(lines[max(len(lines)-shownLines, 0):], "\n"))
		}
	})
	p.start()
	return p
}

// cleanEnv leaves out a developer's own settings, which must not point a test at a real server.
func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WEIR_") })
}

func (p *process) start() {
	p.t.Helper()
	folder, err := programs()
	expect.NoError(p.t, err)
	cmd := exec.Command(filepath.Join(folder, p.program), p.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, &p.stdout, &p.log, ownGroup()
	cmd.Env = append(cleanEnv(), "WEIR_ADMIN_TOKEN="+adminToken, "WEIR_NATS_TOKEN="+natsToken, "WEIR_API="+p.api, "WEIR_LISTEN="+p.proxy)
	expect.NoError(p.t, cmd.Start())
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // stop reads the exit status
	}()
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// signal goes to the whole process group, as a terminal's Ctrl-C does.
func (p *process) signal(s syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, s) // It may have just exited.
	}
}

func (p *process) kill() {
	if p.running() {
		p.signal(syscall.SIGKILL)
		<-p.exited
	}
}

// killChildren kills the processes that this one started.
func (p *process) killChildren() {
	p.t.Helper()
	pids := children(p.t, p.cmd.Process.Pid)
	if len(pids) == 0 {
		p.t.Fatalf("%s has no child", p.program)
	}
	for _, text := range pids {
		pid, err := strconv.Atoi(text)
		expect.NoError(p.t, err)
		expect.NoError(p.t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

// stop ends the process, and expects success unless the signal is SIGKILL.
func (p *process) stop(s syscall.Signal) {
	p.t.Helper()
	p.signal(s)
	expect.Eventually(p.t, p.program+" exits", func() bool { return !p.running() })
	if s != syscall.SIGKILL {
		expect.Equal(p.t, p.program+"'s exit status", p.cmd.ProcessState.ExitCode(), 0)
	}
}

// await waits for a condition that needs the process alive.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	expect.Eventually(p.t, what, func() bool {
		if !p.running() {
			p.t.Fatalf("%s ended with %v, and the test was waiting until %s", p.program, p.cmd.ProcessState, what)
		}
		return holds()
	})
}

func (p *process) ready() *process {
	p.t.Helper()
	p.await(p.program+" is ready", func() bool {
		r, err := request{path: "/readyz"}.send(p.api)
		return err == nil && r.status == http.StatusOK
	})
	return p
}

// logged counts the times that the log has said text, over all starts.
func (p *process) logged(text string) int { return strings.Count(p.log.String(), text) }

func (p *process) metric(name string) int64 {
	p.t.Helper()
	return p.sample("weir_" + name)
}

func (p *process) sample(name string) int64 {
	p.t.Helper()
	r, err := request{path: "/metrics"}.send(p.api)
	expect.NoError(p.t, err)
	_, rest, _ := strings.Cut(r.body, "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.t.Fatalf("the metric %s: %v", name, err)
	}
	return int64(value)
}
