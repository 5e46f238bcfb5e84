package cli_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestBashCompletesCommandsFlagsAndValues(t *testing.T) {
	const press = `eval "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _weir_complete; echo "${COMPREPLY[*]}"`
	script := weir(t, "--completion bash", "", 0, "")
	for typed, want := range map[string]string{
		"weir acc":                     "accounts",
		"weir policy ":                 "check apply show",
		"weir policy check ":           "", // so bash offers files
		"weir up --ups":                "--upstream",
		"weir up --log-level w":        "warn",
		"weir up --log-level = w":      "warn",
		"weir keys create policy --se": "--secret",
	} {
		got, err := exec.Command("bash", append([]string{"-c", press, "bash", script}, strings.Split(typed, " ")...)...).CombinedOutput()
		expect.NoError(t, err)
		expect.Equal(t, typed, strings.TrimSpace(string(got)), want)
	}
	weir(t, "--completion zsh", "", 0, "^#compdef weir")
	weir(t, "--completion fish", "", 0, "__weir_at /policy' -f -a apply")
	weir(t, "--completion csh", "", 2, "bash, zsh or fish")
}
