package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/weirmeter/weir/internal/table"
)

// A console is a command's standard streams. Results go to out, and remarks to err.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func (c *console) sayf(format string, args ...any)  { printf(c.out, format, args...) }
func (c *console) notef(format string, args ...any) { printf(c.err, format, args...) }

// printf writes a line, or several, that cannot command a terminal.
func printf(w io.Writer, format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(w, table.Printable(line))
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progressBar shows progress on a terminal. A total of -1 gives a spinner.
func (c *console) progressBar(total int64, what string, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(c.err), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(c.err)))...)
}
