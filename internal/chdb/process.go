package chdb

import (
	"bufio"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/creack/pty"
)

const (
	// readyLine is what the child prints once it listens. Probing the port instead could reach another program.
	readyLine = "weir-engine-ready"
	// failedLine starts what it prints if start.sql fails. It then waits at its prompt, serving nothing.
	failedLine = "Received exception"
	// stopTimeout bounds a clean stop. Killing the child after it is safe, since every insert is synced.
	stopTimeout = 20 * time.Second
	keptLines   = 8
)

//go:embed config
var configFiles embed.FS

// writeConfig renders the child's configuration into its folder. Only the password's hash reaches the disk.
func (s *Server) writeConfig() error {
	values := map[string]any{
		"MaxMemory":    s.cfg.MaxMemory,
		"PasswordHash": fmt.Sprintf("%x", sha256.Sum256([]byte(s.password))),
		"Ready":        readyLine,
	}
	for _, t := range template.Must(template.ParseFS(configFiles, "config/*")).Templates() {
		f, err := os.OpenFile(filepath.Join(s.cfg.Dir, t.Name()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(t.Execute(f, values), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// A process is one run of the child.
type process struct {
	cmd *exec.Cmd
	// keyboard is never written. The child serves until it closes, which the parent's death also does.
	keyboard io.Closer
	exited   chan struct{}
	// cause says how the child ended. It is set before exited closes.
	cause error
}

// spawn starts the child and waits until it listens.
func (s *Server) spawn(ctx context.Context) (*process, error) {
	cmd := exec.Command(s.executable,
		"--config-file=config.xml", "--readonly=0",
		"--path="+filepath.Join(s.cfg.Dir, "data"), // with a relative path, syncing a part's folder fails
		"--listen_host=127.0.0.1", "--tcp_port="+strconv.Itoa(s.port),
		"--queries-file", "start.sql", "--interactive", "--history_file="+os.DevNull, "--disable_suggestion")
	cmd.Dir = s.cfg.Dir
	// The parent's environment holds tokens that the engine has no use for.
	cmd.Env = []string{childVariable + "=" + s.library, "TZ=UTC", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	// In a process group of its own, the child does not get the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Unless it waits at a prompt on a terminal, clickhouse-local aborts when a client fails to log in or vanishes.
	keyboard, terminal, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("open a pseudo-terminal: %w", err)
	}
	defer terminal.Close()
	cmd.Stdin = terminal
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, keyboard.Close())
	}

	p := &process{cmd: cmd, keyboard: keyboard, exited: make(chan struct{})}
	ready := make(chan struct{}, 1)
	go p.watch(output, ready)
	select {
	case <-ready:
		s.pid.Store(int64(cmd.Process.Pid))
		return p, nil
	case <-p.exited:
		return nil, p.cause
	case <-ctx.Done():
		p.kill()
		return nil, context.Cause(ctx)
	}
}

// watch reads the child's output to its end. The first lines are kept: a crash names its cause before its stack.
func (p *process) watch(output io.Reader, ready chan<- struct{}) {
	var kept []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := strings.TrimSpace(lines.Text()); {
		case line == readyLine:
			kept = nil
			ready <- struct{}{}
		case strings.HasPrefix(line, failedLine):
			_ = p.keyboard.Close()
		case line != "" && len(kept) < keptLines:
			kept = append(kept, line)
		}
	}
	_, _ = io.Copy(io.Discard, output)
	_, _ = p.cmd.Wait(), p.keyboard.Close()
	p.cause = errors.New(strings.Join(append([]string{p.cmd.ProcessState.String()}, kept...), ": "))
	close(p.exited)
}

func (p *process) stop() error {
	_ = p.keyboard.Close()
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		p.kill()
		return fmt.Errorf("the embedded ClickHouse did not stop in %s and was killed", stopTimeout)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
