package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/pkg/policy"
)

// inManual calls check with the first group of each match in the README and the docs, of which there must be some.
func inManual(t *testing.T, pattern string, check func(page, match string)) {
	pages, err := filepath.Glob("../../docs/*.md")
	expect.NoError(t, err)
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		expect.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			check(page, match[1])
			found++
		}
	}
	if found == 0 {
		t.Errorf("nothing matches %s", pattern)
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	inManual(t, `(?m)^(?:\$ )?weir ([^#\n]*)`, func(page, line string) {
		var args []string
		for _, word := range regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line, -1) {
			args = append(args, strings.Trim(word, `"`))
		}
		if _, err := kong.Must(new(commands), daemon.Options("weir", "")...).Parse(args); err != nil {
			t.Errorf("%s: weir %s: %v", page, line, err)
		}
	})
}

func TestTheManualsPoliciesParse(t *testing.T) {
	inManual(t, "(?m)^```yaml\n((?:[^`]*\n)?plans:[^`]*)```", func(page, source string) {
		if _, err := policy.Parse(page, []byte(source)); err != nil {
			t.Error(err)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	inManual(t, `\]\(([^):#]+)[)#]`, func(page, target string) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), target)); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	})
}
