package deploy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

var (
	programs string
	// build runs in Weir's own module, and so with its versions and its part of the build cache.
	build = sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", "build", "-C", "..", "-buildvcs=false", "-ldflags=-s -w", "-o", programs+"/", "./cmd/...").CombinedOutput()
	})
)

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "weir-deploy-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	chdbtest.Main(m)
}

// A machine stands in for a container network: each host and port gets a port on loopback.
type machine struct {
	t         *testing.T
	addresses map[string]string
}

func newMachine(t *testing.T) *machine {
	if output, err := build(); err != nil {
		t.Fatalf("build the programs: %v\n%s", err, output)
	}
	return &machine{t, map[string]string{}}
}

func (m *machine) address(hostPort string) string {
	if m.addresses[hostPort] == "" {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		expect.NoError(m.t, err)
		m.addresses[hostPort] = free.Addr().String()
		expect.NoError(m.t, free.Close())
	}
	return m.addresses[hostPort]
}

// upstream serves hostPort with the account that it is told of.
func (m *machine) upstream(hostPort string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Weir-Account"))
	}))
	m.t.Cleanup(server.Close)
	m.addresses[hostPort] = server.Listener.Addr().String()
}

// A container is one host of a machine. mounts maps its paths to local ones.
type container struct {
	*machine
	name   string
	env    []string
	mounts map[string]string
}

var hostPort = regexp.MustCompile(`([\w.-]*):(\d{4})\b`)

// local is the only change made to an argument, a variable or a file: its addresses and its paths.
func (c *container) local(text string) string {
	for inside, outside := range c.mounts {
		text = strings.ReplaceAll(text, inside, outside)
	}
	return hostPort.ReplaceAllStringFunc(text, func(address string) string {
		if host, port, _ := strings.Cut(address, ":"); slices.Contains([]string{"", "0.0.0.0", "127.0.0.1"}, host) {
			address = c.name + ":" + port
		}
		return c.address(address)
	})
}

func (c *container) command(line ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(programs, line[0]))
	cmd.Dir, cmd.Env = c.t.TempDir(), []string{}
	for _, argument := range line[1:] {
		cmd.Args = append(cmd.Args, c.local(argument))
	}
	for _, variable := range c.env {
		cmd.Env = append(cmd.Env, c.local(variable))
	}
	return cmd
}

// run returns what a command printed, and ends the test if it fails.
func (c *container) run(line ...string) string {
	c.t.Helper()
	output, err := c.command(line...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("in %s, %v: %v\n%s", c.name, line, err, output)
	}
	return strings.TrimSpace(string(output))
}

// start runs a service until the test ends. It must then stop cleanly within its grace period.
func (c *container) start(line []string, grace time.Duration) {
	c.t.Helper()
	help := c.run(line[0], "--help")
	for _, variable := range c.env {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "WEIR_") && !strings.Contains(help, "($"+name+")") {
			c.t.Errorf("%s does not read %s", line[0], name)
		}
	}
	cmd, log := c.command(line...), new(expect.Log)
	cmd.Stderr = log
	expect.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // If it has already ended, Wait says how.
		defer time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }).Stop()
		if cmd.Wait() != nil || c.t.Failed() {
			c.t.Errorf("%s: %v\n%s", c.name, cmd.ProcessState, log)
		}
	})
}

// get returns 0 if nothing answers.
func (m *machine) get(hostPort, path, bearer string) (status int, body string) {
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, "http://"+m.address(hostPort)+path, nil)
	expect.NoError(m.t, err)
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.NoError(m.t, err)
	return response.StatusCode, string(text)
}

// serves sends a request through each proxy, and waits until query has counted them all.
func (m *machine) serves(key string, proxies []string, query, adminToken string) {
	m.t.Helper()
	for _, proxy := range proxies {
		status, body := m.get(proxy, "/hello", key)
		expect.Equal(m.t, proxy+"'s status", status, http.StatusOK)
		expect.Equal(m.t, proxy+"'s answer", body, "acme")
	}
	expect.Eventually(m.t, "the requests are counted", func() bool {
		_, body := m.get(query, "/v1/usage?account=acme&from=2026-01-01", adminToken)
		return strings.Contains(body, fmt.Sprintf(`"value":"%d"`, len(proxies)))
	})
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	expect.NoError(t, err)
	return string(text)
}
