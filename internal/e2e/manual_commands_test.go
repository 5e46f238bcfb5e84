//go:build tools

package e2e

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

// notRun says why a block that holds this text is not run.
var notRun = map[string]string{
	"go test ":         "it is this suite",
	"go run -C bench":  "it takes minutes",
	"docker compose":   "deploy's tests start the same services without Docker",
	"kubectl ":         "it needs a cluster",
	"--clickhouse DSN": "it is a synopsis",
}

// onlyParsed says why a command that starts with this text gets --help, which checks its flags and does nothing.
var onlyParsed = map[string]string{
	"weir up":                         "it serves until it is stopped",
	"weir demo":                       "it serves until it is stopped",
	"weir push stripe":                "it calls Stripe",
	"weir restore monday.weir --nats": "it names other servers",
}

// shown is what a block that holds this text must print.
var shown = map[string][]string{
	"weir usage --meter cu --group-by route": {"X-Ratelimit-Remaining: 299", "49.00"},
}

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```(sh|bash|shell|console)\n(.*?)^ *```")
	// output matches each line of a console block, and keeps only one that follows a prompt.
	output  = regexp.MustCompile(`(?m)^(?:\$ (.*)|.*)`)
	comment = regexp.MustCompile(`(?m) +# .*`)
	server  = regexp.MustCompile(`(?:://|--api[ =])([\w.:@]+)`)
)

// prelude makes an HTTP error end the block. Whatever host curl is given, it reaches the test's own proxy or API.
const prelude = `curl() { command curl -q -sS --fail-with-body --noproxy '*' --connect-to "$PROXY:$PROXY" --connect-to "::$API" "$@"; }` + "\n"

// The README's commands run first, then those of each page, all against one `weir up` and in its folder.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	for _, page := range manualPages(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(readPage(t, page), -1) {
			script := block[2]
			if block[1] == "console" {
				script = output.ReplaceAllString(script, "$1")
			}
			r.run(filepath.Base(page), script)
		}
	}
	for text := range r.unmet {
		t.Errorf("no block holds %q any more", text)
	}
}

// A reader has what the manual takes for granted, and puts it in place of the manual's examples.
type reader struct {
	t    *testing.T
	weir *process
	env  []string
	own  *strings.Replacer
	// unmet holds the keys of the tables above that no block has matched.
	unmet map[string]bool
}

func newReader(t *testing.T) *reader {
	yaml := func(page string) string {
		return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(readPage(t, "../../"+page))[1]
	}
	policy := yaml("README.md") + yaml("docs/metering.md")
	s := up(t, "--policy", writePolicy(t, policy), "--upstream", startUpstream(t), "--clickhouse", chdbtest.DSN(t))
	weir := s.edges[0]
	// The client and curl find the token where `weir up` leaves one that it has generated.
	for name, text := range map[string]string{"policy.yaml": policy, "new.yaml": policy, "weir-data/admin-token": adminToken} {
		expect.NoError(t, os.WriteFile(filepath.Join(weir.dir, name), []byte(text), 0o600))
	}
	customer := s.newCaller("pro", "")
	refused := s.newCaller("pro", `"minute": 0`).one(hello)
	s.expectLedger()

	folder, err := programs()
	expect.NoError(t, err)
	now := time.Now().UTC()
	month := func(from int) string { return now.AddDate(0, from, 1-now.Day()).Format("2006-01") }
	r := &reader{
		t: t, weir: weir, unmet: map[string]bool{},
		env: append(cleanEnv(), "PATH="+folder+":"+os.Getenv("PATH"), "PROXY="+weir.proxy, "API="+weir.api, "KEY="+customer.secret, "API_KEY="+customer.secret),
		own: strings.NewReplacer(
			"127.0.0.1:8080", weir.proxy, "127.0.0.1:8081", weir.api, "localhost:8081", weir.api, "https://usage.example.com", "http://"+weir.api,
			"2026-06", month(-1), "2026-07", month(0), "5b1c07d2e94f3a61", refused.header.Get("Weir-Request-Id")),
	}
	for _, text := range slices.Concat(slices.Collect(maps.Keys(notRun)), slices.Collect(maps.Keys(onlyParsed)), slices.Collect(maps.Keys(shown))) {
		r.unmet[text] = true
	}
	return r
}

func (r *reader) holds(script, text string) bool {
	found := strings.Contains(script, text)
	if found {
		delete(r.unmet, text)
	}
	return found
}

func (r *reader) run(page, script string) {
	for text := range notRun {
		if r.holds(script, text) {
			return
		}
	}
	lines := strings.Split(r.own.Replace(comment.ReplaceAllString(script, "")), "\n")
	for i, line := range lines {
		for start := range onlyParsed {
			if strings.HasPrefix(line, start) {
				delete(r.unmet, start)
				lines[i], line = line+" --help >/dev/null", ""
			}
		}
		for _, host := range server.FindAllStringSubmatch(line, -1) {
			if host[1] != r.weir.api && host[1] != r.weir.proxy {
				r.t.Errorf("%s: %s is not the test's own server: replace it in newReader, or classify this:\n%s", page, host[1], line)
				return
			}
		}
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	sh := exec.CommandContext(ctx, "sh", "-exc", prelude+strings.Join(lines, "\n"))
	sh.Dir, sh.Env, sh.SysProcAttr = r.weir.dir, r.env, ownGroup()
	sh.Cancel = func() error { return syscall.Kill(-sh.Process.Pid, syscall.SIGKILL) }
	printed, err := sh.CombinedOutput()
	if err != nil {
		r.t.Errorf("%s: %v\n%s", page, err, printed)
	}
	for text, wanted := range shown {
		if r.holds(script, text) {
			for _, want := range wanted {
				expect.Contains(r.t, page, string(printed), want)
			}
		}
	}
}
