// Package export writes usage, quota state and statements as CSV, JSON Lines or Parquet, a row at a time.
package export

import (
	"fmt"
	"io"
	"iter"
	"time"
)

// A Format is a kind of file.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
)

// MediaTypes has every format's.
var MediaTypes = map[Format]string{CSV: "text/csv; charset=utf-8", JSONL: "application/jsonl", Parquet: "application/vnd.apache.parquet"}

type kind uint8

const (
	text kind = iota
	number
	instant
)

type column struct {
	name string
	kind kind
}

// A row has a cell for each column: text, a decimal in plain notation, or a time from stamp. An empty cell is null.
type row []string

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// A Table is rows that have not been read yet.
type Table struct {
	columns []column
	rows    iter.Seq2[row, error]
}

// newTable makes the rows of each item of a sequence.
func newTable[T any](columns []column, items iter.Seq2[T, error], rows func(T) []row) Table {
	return Table{columns, func(yield func(row, error) bool) {
		for item, err := range items {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range rows(item) {
				if !yield(r, nil) {
					return
				}
			}
		}
	}}
}

// then appends the rows of a table with the same columns.
func (t Table) then(next Table) Table {
	return Table{t.columns, func(yield func(row, error) bool) {
		for r, err := range t.rows {
			if !yield(r, err) {
				return
			}
		}
		next.rows(yield)
	}}
}

type encoder interface {
	write(row) error
	// finish completes the file. spoil ends it in a way that its readers refuse.
	finish() error
	spoil()
}

// Write streams the table. If it fails before the first row it has written nothing. If it fails later, what it has
// written is not a valid file.
func (t Table) Write(w io.Writer, format Format) error {
	open, ok := map[Format]func(io.Writer, []column) encoder{CSV: newCSV, JSONL: newJSONL, Parquet: newParquet}[format]
	if !ok {
		return fmt.Errorf("unknown format %q: the formats are csv, jsonl and parquet", format)
	}
	var e encoder
	for r, err := range t.rows {
		if err == nil {
			if e == nil {
				e = open(w, t.columns)
			}
			err = e.write(r)
		}
		if err != nil {
			if e != nil {
				e.spoil()
			}
			return err
		}
	}
	if e == nil {
		e = open(w, t.columns)
	}
	return e.finish()
}
