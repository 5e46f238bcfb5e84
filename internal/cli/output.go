package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/table"
)

// output holds the flag of every command that prints a result.
type output struct {
	Format string `short:"o" default:"table" enum:"table,json,csv" help:"How to print: ${enum}."`
}

// print writes value as JSON, or else rows, of which the first is the header.
func (o output) print(c *console, value any, rows [][]string) error {
	switch o.Format {
	case "json":
		return writeJSON(c.out, value)
	case "csv":
		return table.WriteCSV(c.out, rows)
	}
	for i, name := range rows[0] {
		rows[0][i] = strings.ToUpper(name)
	}
	return table.WriteText(c.out, rows)
}

func writeJSON(w io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range string(text) { // encoding/json escapes only the controls below the space.
		if r > ' ' && table.Commands(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(w, safe.String())
	return err
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

// counted gives "1 plan" or "2 plans".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
