package cli_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

// beWeir makes the test binary the weir command, for tests that need a process to signal.
const beWeir = "CLI_TEST_IS_WEIR"

func TestUpReloadsOnSIGHUPAndDrainsOnSIGTERM(t *testing.T) {
	c, log := servicetest.Config(t, policy), new(expect.Log)
	t.Setenv("WEIR_DATA", c.Data)
	process := exec.CommandContext(t.Context(), os.Args[0], "up", "--policy", c.Policy, "--listen", c.Listen, "--api", c.API)
	process.Env, process.Stderr = append(os.Environ(), beWeir+"=1", "WEIR_CLICKHOUSE="+c.ClickHouse), log
	expect.NoError(t, process.Start())
	logs := func(text string) {
		expect.Eventually(t, "the log has "+text, func() bool { return strings.Contains(log.String(), text) })
	}
	logs(`"message":"started"`)

	other := c.Policy + ".other"
	write(t, other, "plans: {other: {}}")
	weir(t, "policy apply "+other, "", 0, "Version 2")
	expect.NoError(t, process.Process.Signal(syscall.SIGHUP))
	logs(`"version":3,"changed":true`)
	weir(t, "policy show", "", 0, "pace")

	expect.NoError(t, process.Process.Signal(syscall.SIGTERM))
	expect.NoError(t, process.Wait())
	expect.Contains(t, "the log", log.String(), `"message":"stopped"`)
}
