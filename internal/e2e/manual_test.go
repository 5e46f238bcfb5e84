package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/policy"
)

// manualPages returns the README, then the docs.
func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	expect.NoError(t, err)
	return append([]string{"../../README.md"}, pages...)
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(text)
}

// inManual calls check with the first group of each match in the README and the docs, of which there must be some.
func inManual(t *testing.T, pattern string, check func(page, match string)) {
	found := 0
	for _, page := range manualPages(t) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(readPage(t, page), -1) {
			check(page, match[1])
			found++
		}
	}
	if found == 0 {
		t.Errorf("nothing matches %s", pattern)
	}
}

func TestTheManualsPoliciesParse(t *testing.T) {
	inManual(t, "(?m)^```yaml\n((?:[^`]*\n)?(?:plans|routes|meters|refusal):[^`]*)```", func(page, source string) {
		if _, err := policy.Parse(page, []byte(source)); err != nil {
			t.Error(err)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	inManual(t, `\]\(([^):]+)\)`, func(page, link string) {
		target, anchor, _ := strings.Cut(link, "#")
		target = filepath.Join(filepath.Dir(page), cmp.Or(target, filepath.Base(page)))
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readPage(t, target), -1), func(m []string) bool {
			return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-") == anchor
		}) {
			t.Errorf("%s: no heading fits %s", page, link)
		}
	})
}
