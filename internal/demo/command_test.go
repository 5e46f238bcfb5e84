package demo_test

import (
	"os"
	"testing"

	"github.com/weirmeter/weir/internal/demo"
	"github.com/weirmeter/weir/internal/expect"
)

func TestCommandRunsTheProgramAsItWasRun(t *testing.T) {
	defer func(program string) { os.Args[0] = program }(os.Args[0])
	t.Chdir("../..")
	for program, want := range map[string]string{"weir": "weir", "/my tools/weir": "'/my tools/weir'", "/tmp/go-build1/b001/exe/weir": "go run ./cmd/weir"} {
		os.Args[0] = program
		expect.Equal(t, program, demo.Command("usage", "--data", "it's"), want+` usage --data 'it'\''s'`)
	}
}
