package cli

import (
	"os"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestAnEndlessFileIsNotCounted(t *testing.T) {
	file, err := os.Open("/dev/zero")
	expect.NoError(t, err)
	defer file.Close()
	expect.Equal(t, "lines", countLines(file), 0)
}
