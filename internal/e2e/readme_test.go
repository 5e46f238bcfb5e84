//go:build tools

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestTheReadmeProtectsAnAPI(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	expect.NoError(t, err)
	block := func(start string) string {
		return string(regexp.MustCompile("(?s)\n(" + start + ".*?)```").FindSubmatch(readme)[1])
	}
	s := upWith(t, writePolicy(t, block("# policy.yaml")))
	weir := s.edges[0]
	folder, err := programs()
	expect.NoError(t, err)
	sh := exec.Command("sh", "-ec", strings.ReplaceAll(block("weir accounts create"), "127.0.0.1:8080", weir.proxy))
	sh.Dir, sh.Env = weir.dir, []string{"PATH=" + folder + ":" + os.Getenv("PATH"), "WEIR_ADMIN_TOKEN=" + adminToken}
	out, err := sh.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	expect.Contains(t, "curl's answer", string(out), "X-Ratelimit-Remaining: 299")
	expect.Contains(t, "the statement", string(out), "49.00")
	s.counted["acme"] = usage{requests: 1, cu: 50}
	s.expectLedger()
}
