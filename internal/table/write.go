package table

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteText aligns rows for a terminal.
func WriteText(w io.Writer, rows [][]string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if _, err := io.WriteString(aligned, strings.Join(mapped(row, Printable), "\t")+"\n"); err != nil {
			return err
		}
	}
	return aligned.Flush()
}

// WriteCSV writes rows whose cells are all [Printable] and [Inert].
func WriteCSV(w io.Writer, rows [][]string) error {
	out := csv.NewWriter(w)
	for _, row := range rows {
		if err := out.Write(mapped(mapped(row, Printable), Inert)); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// Commands reports whether a terminal may obey r instead of showing it.
func Commands(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Printable spells out the characters that a terminal would obey, as \x1b.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if Commands(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

const formulaStart = `([\s"]*[=+\-@＝＋－＠])`

var (
	negative = regexp.MustCompile(`^-\d+(\.\d+)?$`)
	// Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
	formula = regexp.MustCompile(`(^|;)` + formulaStart)
	guarded = regexp.MustCompile(`(^|;)'` + formulaStart)
)

// Inert puts an apostrophe before text that a spreadsheet would run as a formula.
func Inert(cell string) string {
	if negative.MatchString(cell) {
		return cell
	}
	return formula.ReplaceAllString(cell, "$1'$2")
}

// Restored undoes [Inert], for a cell that may have come from Weir's own output.
func Restored(cell string) string {
	if bare := guarded.ReplaceAllString(cell, "$1$2"); Inert(bare) == cell {
		return bare
	}
	return cell
}

func mapped(cells []string, f func(string) string) []string {
	out := make([]string, len(cells))
	for i, cell := range cells {
		out[i] = f(cell)
	}
	return out
}
