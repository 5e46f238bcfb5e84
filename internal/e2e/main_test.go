package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	// go test's cache cannot see what a child process was built from, so the programs' code is imported too.
	_ "github.com/weirmeter/weir/internal/cli"
)

var (
	prebuilt = flag.String("programs", "", "a folder that holds weir, enforcer, ingest, query and natsnode (default: build them)")
	buildDir string

	// programs returns the programs' folder. They have no race detector, which would make them ten times dearer.
	programs = sync.OnceValues(func() (string, error) {
		if *prebuilt != "" {
			return *prebuilt, nil
		}
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", buildDir+"/", "../../cmd/...", "./natsnode")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the programs: %w\n%s", err, output)
		}
		return buildDir, nil
	})
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are processors. -parallel still overrides this.
	err := flag.Set("test.parallel", "8")
	if err == nil {
		buildDir, err = os.MkdirTemp("", "weir-e2e-")
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	chdbtest.Main(m)
}
