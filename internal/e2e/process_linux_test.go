package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

// ownGroup gives a child its own process group, as a shell does, and ends it if the test binary dies first.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func children(t testing.TB, parent int) (pids []string) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	expect.NoError(t, err)
	for _, list := range lists {
		text, _ := os.ReadFile(list) // The thread may have ended.
		pids = append(pids, strings.Fields(string(text))...)
	}
	return pids
}
