// Package table reads CSV files as people save them, and writes tables that are safe in a terminal or a spreadsheet.
package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	// MaxSize bounds a file, in bytes.
	MaxSize = 256 << 20
	// maxColumns bounds the header, and maxTitleLines what may come above it.
	maxColumns, maxTitleLines = 1024, 50
	// maxRow bounds a row, in bytes. Each cell takes memory, even an empty one.
	maxRow = 1 << 20
)

// A Column is one that the caller understands. Names match whatever their case, spaces and punctuation.
type Column struct {
	Name string
	// Aliases are other names for it, the likeliest first.
	Aliases  []string
	Required bool
}

// A Reader yields the rows below a file's header. Its errors name the line and never quote a cell, which may be secret.
type Reader struct {
	// Header holds the names as written.
	Header []string

	index   map[string]int // by Column.Name
	skipped int            // lines above the header
	records *csv.Reader
	unread  *io.LimitedReader // is what records reads, and ends maxRow after the start of a row
}

// A Row is one record, valid until the next. Its cells are trimmed, and there is one for each name in the header.
type Row struct {
	Line  int
	Cells []string
	index map[string]int
}

// Get returns the cell of the Column with that Name, or "" if the file lacks it.
func (r Row) Get(column string) string {
	if i, ok := r.index[column]; ok {
		return r.Cells[i]
	}
	return ""
}

// NewReader finds the header: the first line that names every required column, with commas, semicolons, tabs or bars
// between them. The text is UTF-8, or UTF-16 with a byte-order mark. Accents come out composed (NFC).
func NewReader(file io.Reader, columns ...Column) (*Reader, error) {
	text, err := decode(file)
	if err != nil {
		return nil, err
	}
	for skipped := 0; skipped <= maxTitleLines && len(text) > 0; skipped++ {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		if r, separator := readHeader(line, columns); r != nil {
			r.skipped, r.unread = skipped+1, &io.LimitedReader{R: bytes.NewReader(rest)}
			r.records = newCSV(r.unread, separator)
			return r, r.checkHeader()
		}
		text = rest
	}
	var required []string
	for _, c := range columns {
		if c.Required {
			required = append(required, c.Name)
		}
	}
	return nil, fmt.Errorf("found no header: a line near the top must name the columns, among them %s", strings.Join(required, " and "))
}

func decode(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, utf.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB: split it", MaxSize>>20)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if i := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError }); i >= 0 {
		return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as CSV UTF-8", 1+bytes.Count(text[:i], []byte("\n")))
	}
	return norm.NFC.Bytes(bytes.TrimSuffix(text, []byte("\x1a"))), nil
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// readHeader returns nil unless line is a header.
func readHeader(line []byte, columns []Column) (best *Reader, separator rune) {
	if len(line) > maxColumns*64 {
		return nil, 0
	}
	for _, candidate := range ",;\t|" {
		names, err := newCSV(bytes.NewReader(line), candidate).Read()
		if err != nil {
			continue
		}
		r := &Reader{Header: trimmed(names), index: map[string]int{}}
		if r.locate(columns) && (best == nil || len(r.index) > len(best.index)) {
			best, separator = r, candidate
		}
	}
	return best, separator
}

// locate reports whether the header has every required column.
func (r *Reader) locate(columns []Column) bool {
	for _, c := range columns {
		at := -1
		for _, name := range append([]string{c.Name}, c.Aliases...) {
			if at < 0 {
				at = slices.IndexFunc(r.Header, func(written string) bool { return fold(written) == fold(name) })
			}
		}
		if at >= 0 {
			r.index[c.Name] = at
		} else if c.Required {
			return false
		}
	}
	return true
}

func (r *Reader) checkHeader() error {
	if len(r.Header) > maxColumns {
		return fmt.Errorf("line %d: there are more than %d columns", r.skipped, maxColumns)
	}
	for name, at := range r.index {
		if slices.ContainsFunc(r.Header[at+1:], func(other string) bool { return fold(other) == fold(r.Header[at]) }) {
			return fmt.Errorf("line %d: there are two %s columns", r.skipped, name)
		}
	}
	return nil
}

// Others returns the positions in Header of the named columns that the caller did not list.
func (r *Reader) Others() (positions []int) {
	listed := make([]bool, len(r.Header))
	for _, at := range r.index {
		listed[at] = true
	}
	for at, name := range r.Header {
		if !listed[at] && name != "" {
			positions = append(positions, at)
		}
	}
	return positions
}

// Each calls visit for every row but blank ones and repeats of the header. It adds the line to visit's error.
func (r *Reader) Each(visit func(Row) error) error {
	width := filled(r.Header)
	for line := 0; ; {
		r.unread.N = maxRow
		cells, err := r.records.Read()
		if r.unread.N == 0 {
			return fmt.Errorf("the row after line %d is longer than %d MiB, or has a quote that never closes", r.skipped+line, maxRow>>20)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", r.skipped+bad.StartLine, bad.Err)
		}
		line, _ = r.records.FieldPos(0)
		row := Row{r.skipped + line, trimmed(cells), r.index}
		switch n := filled(row.Cells); {
		case n == 0 || slices.Equal(row.Cells[:n], r.Header[:width]):
			continue
		case n > len(r.Header):
			err = fmt.Errorf("there are %d cells and %d columns: put quotes around a cell that holds %q", n, len(r.Header), r.records.Comma)
		case len(row.Cells) == 1 && width > 1:
			// It may be a note, a total or a row with another separator, and none of those must be read as data.
			err = fmt.Errorf("there is 1 cell and %d columns: remove the line, or separate its cells with %q", width, r.records.Comma)
		default:
			row.Cells = append(row.Cells[:n], make([]string, len(r.Header)-n)...)
			err = visit(row)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
	}
}

// filled returns the number of cells up to the last that is not empty.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

func trimmed(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
	}
	return cells
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
