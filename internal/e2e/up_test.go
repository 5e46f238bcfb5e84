package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

// runCurlLine returns what the demo's line would print. The build tag "tools" replaces it with curl.
var runCurlLine = func(t *testing.T, line string) (output string) {
	parts := regexp.MustCompile(`Bearer (\S+)' 'http://([^/]+)(/.*)\[1-(\d+)\]'$`).FindStringSubmatch(line)
	if parts == nil {
		t.Fatalf("cannot read %q", line)
	}
	n, _ := strconv.Atoi(parts[4])
	for i := range n {
		r, err := request{path: fmt.Sprint(parts[3], i+1), bearer: parts[1]}.send(parts[2])
		expect.NoError(t, err)
		output += fmt.Sprintln(r.body, r.status)
	}
	return output
}

func TestDemoReachesA429(t *testing.T) {
	t.Parallel()
	s := up(t)
	weir := s.edges[0]
	var line []string
	weir.await("the demo is explained", func() bool {
		line = regexp.MustCompile(`curl .*Bearer (\S+)'.*'`).FindStringSubmatch(weir.stdout.String())
		return line != nil
	})
	expect.Contains(t, "the key on a line of its own", weir.stdout.String(), "\n  "+line[1]+"\n")
	var statuses string
	for _, match := range regexp.MustCompile(`(?m)(\d{3})$`).FindAllString(runCurlLine(t, line[0]), -1) {
		statuses += match + " "
	}
	expect.Equal(t, "the statuses", statuses, "200 200 200 200 200 429 ")
	s.counted["demo"] = usage{requests: 5, refused: 1, cu: 5}
	s.expectLedger()
	weir.stop(syscall.SIGINT)
	expect.Equal(t, "times that the key is in the log", weir.logged(line[1]), 0)
}

const restartPolicy = `
plans:
  daily: {limits: [{name: daily, requests: 10, per: day}]}
  hourly: {limits: [{name: hourly, requests: 10, per: 1h}]}
`

func TestRestartKeepsUsageAndQuota(t *testing.T) {
	t.Parallel()
	s := up(t, "--policy", writePolicy(t, restartPolicy), "--upstream", startUpstream(t))
	weir := s.edges[0]
	var spent []*caller
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		callers := []*caller{s.newCaller("daily", ""), s.newCaller("hourly", "")}
		for _, c := range callers {
			expectCountdown(t, "before "+signal.String(), c.send(times(6, hello)...), 10)
		}
		if signal == syscall.SIGKILL {
			// A kill may cost the last few milliseconds, which BenchmarkKilledEdgeLoss measures.
			s.expectLedger()
		}
		weir.stop(signal)
		weir.start()
		weir.ready()

		for _, c := range spent {
			expect.Equal(t, "a limit that was spent before "+signal.String(), c.one(hello).status, tooMany)
		}
		for _, c := range callers {
			for remaining := int64(3); remaining >= 0; remaining-- {
				c.one(hello).expectLimit(t, c.account+" after "+signal.String(), ok, 10, remaining)
			}
			c.one(hello).expectLimit(t, c.account+"'s 11th request", tooMany, 10, 0)
		}
		spent = append(spent, callers...)
		s.expectLedger()
	}
	weir.stop(syscall.SIGTERM)
	expect.Equal(t, "times that a signal reached ClickHouse", weir.logged("ClickHouse exited"), 0)
}

func TestReloadKeepsUsage(t *testing.T) {
	t.Parallel()
	path := writePolicy(t, restartPolicy)
	s := upWith(t, path)
	weir := s.edges[0]
	callers := []*caller{s.newCaller("daily", ""), s.newCaller("hourly", "")}
	for _, c := range callers {
		expectCountdown(t, "before the edit", c.send(times(10, hello)...), 10)
	}

	expect.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(restartPolicy, "requests", "reqests")), 0o600))
	weir.await("the bad edit is reported", func() bool { return weir.logged("reqests") > 0 })
	for _, c := range callers {
		c.one(hello).expectLimit(t, "after a bad edit", tooMany, 10, 0)
	}

	expect.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(restartPolicy, "10", "12")), 0o600))
	for _, c := range callers {
		weir.await("the edit is in force", func() bool { return c.one(hello).admitted() })
		c.one(hello).expectLimit(t, "the 12th request", ok, 12, 0)
		c.one(hello).expectLimit(t, "the 13th request", tooMany, 12, 0)
	}
	s.expectLedger()
}
