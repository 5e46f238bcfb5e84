//go:build !linux

package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

// ownGroup gives a child its own process group, as a shell does.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func children(t testing.TB, parent int) []string {
	output, err := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output()
	expect.NoError(t, err)
	return strings.Fields(string(output))
}
