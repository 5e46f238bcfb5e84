package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmeter/weir/pkg/policy"
)

func BenchmarkParseDeepRoutes(b *testing.B) {
	for name, route := range map[string]func(i int) string{
		"literals": func(i int) string { return fmt.Sprint(strings.Repeat("/a", 38), "/", i) },
		"subtrees": func(i int) string { return fmt.Sprint(strings.Repeat("/a", 38), "/", i, "/") },
		"wildcards": func(i int) string {
			return fmt.Sprint("/{a}/{b}/{c}/{d}", strings.Repeat("/a", 28), "/", i/70, "/", i%70)
		},
	} {
		src := []byte("routes:\n")
		for i := range 5000 {
			src = fmt.Appendf(src, "- match: %s\n", route(i))
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := policy.Parse("deep", src); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
