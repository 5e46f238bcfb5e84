package export

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"

	"github.com/weirmeter/weir/internal/table"
)

// spoiled ends a file of lines that failed. Its quote is never closed, so it is neither CSV nor JSON.
const spoiled = `"THE EXPORT FAILED HERE AND THIS FILE IS INCOMPLETE`

type lines struct {
	out     *bufio.Writer
	columns []column
}

func (l lines) finish() error { return l.out.Flush() }

func (l lines) spoil() {
	_, _ = l.out.WriteString(spoiled)
	_ = l.out.Flush()
}

type csvEncoder struct {
	lines
	csv *csv.Writer
}

func newCSV(w io.Writer, columns []column) encoder {
	out := bufio.NewWriter(w)
	e := csvEncoder{lines{out, columns}, csv.NewWriter(out)} // It shares the buffer, whose errors last until finish.
	header := make(row, len(columns))
	for i, c := range columns {
		header[i] = c.name
	}
	_ = e.csv.Write(header)
	return e
}

func (e csvEncoder) write(r row) error {
	for i, c := range e.columns {
		if c.kind == text {
			r[i] = table.Inert(table.Printable(r[i]))
		}
	}
	return e.csv.Write(r)
}

type jsonlEncoder struct{ lines }

func newJSONL(w io.Writer, columns []column) encoder {
	return jsonlEncoder{lines{bufio.NewWriter(w), columns}}
}

func (e jsonlEncoder) write(r row) error {
	line, opener := e.out.AvailableBuffer(), byte('{')
	for i, c := range e.columns {
		value := []byte("null")
		if r[i] != "" {
			value, _ = json.Marshal(r[i]) // A string cannot fail.
		}
		line = append(append(append(append(line, opener, '"'), c.name...), `":`...), value...)
		opener = ','
	}
	_, err := e.out.Write(append(line, "}\n"...))
	return err
}
