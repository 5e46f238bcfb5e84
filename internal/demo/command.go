package demo

import (
	"os"
	"regexp"
	"strings"
)

// Command returns a shell's line that runs this program again with args. Whoever used `go run` has no weir on the path.
func Command(args ...string) string {
	words := []string{os.Args[0]}
	if _, err := os.Stat("cmd/weir"); err == nil && strings.Contains(os.Args[0], "go-build") {
		words = []string{"go", "run", "./cmd/weir"}
	}
	words = append(words, args...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./,:=-]+$`)
