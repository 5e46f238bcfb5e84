//go:build tools

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestCurlPassesOnItsFirstRetry(t *testing.T) {
	expectFirstRetryPasses(t, func(t *testing.T, url, secret string) (passed, retried bool) {
		output, err := exec.Command("curl", "-q", "-si", "--noproxy", "*", "--retry", "1", "-H", "Authorization: Bearer "+secret, url).Output()
		expect.NoError(t, err)
		return strings.Contains(string(output), "HTTP/1.1 200"), strings.Contains(string(output), "HTTP/1.1 429")
	})
}

func init() {
	// With curl at hand, the demo's line is run as it is printed.
	runCurlLine = func(t *testing.T, line string) string {
		shell := exec.Command("sh", "-c", line)
		shell.Env = append(os.Environ(), "no_proxy=*")
		output, err := shell.Output()
		expect.NoError(t, err)
		return string(output)
	}
}
