package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/table"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// groupedThousands is a fraction in most files, and a thousand times that where the decimal mark is a comma.
var groupedThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}\.\d{3}$`)

// A field is a column that is no attribute.
type field struct {
	at      int
	name    string
	numeric bool
}

func (o Options) readCSV(text *bufio.Reader, visit func(int, cloudevent.Event) error) error {
	start, _ := text.Peek(4096)
	semicolons := bytes.Count(start, []byte(";")) > bytes.Count(start, []byte(","))
	r, err := table.NewReader(text,
		table.Column{Name: "account", Aliases: []string{"subject", "account id", "customer id", "customer"}, Required: true},
		table.Column{Name: "time", Aliases: []string{"timestamp", "date"}, Required: true},
		table.Column{Name: "id", Aliases: []string{"event id"}}, table.Column{Name: "type", Aliases: []string{"event type"}},
		table.Column{Name: "source"}, table.Column{Name: "specversion"})
	if err != nil {
		return err
	}
	var fields []field
	for _, at := range r.Others() {
		fields = append(fields, o.field(at, r.Header[at]))
	}
	return r.Each(func(row table.Row) error {
		e := cloudevent.Event{
			ID: cmp.Or(row.Get("id"), noID), Source: cmp.Or(row.Get("source"), o.Source), Type: cmp.Or(row.Get("type"), o.Type),
			Account: row.Get("account"),
		}
		switch {
		case e.Account == "":
			return errors.New("the account is empty")
		case e.Type == "":
			return errors.New("it has no type: add that column, or give --type")
		case table.Rounded(e.ID) || table.Rounded(e.Account):
			return errors.New("the id or the account is a number that a spreadsheet has rounded: export it again, with the column as text")
		}
		if e.Time, err = o.time(row.Get("time")); err != nil {
			return err
		}
		for _, f := range fields {
			cell := row.Cells[f.at]
			rounded := table.Rounded(cell) && !strings.Contains(cell, "E+0") // Spreadsheets shorten only longer numbers.
			if f.numeric && (rounded || semicolons && groupedThousands.MatchString(cell)) {
				return fmt.Errorf("the %s, %s, may be rounded or in groups of thousands: write it in full with no groups, or save the file with commas between columns", f.name, cell)
			}
			if cell != "" {
				e.Fields = append(e.Fields, events.Field{Name: f.name, Value: cell})
			}
		}
		return visit(row.Line, e)
	})
}

// field spells a column's name as a meter does, if they differ only in case, spaces, hyphens and underscores.
func (o Options) field(at int, header string) field {
	plain := strings.NewReplacer(" ", "", "_", "", "-", "").Replace
	f, exact := field{at: at, name: strings.TrimPrefix(header, "data.")}, false
	written := f.name
	for _, key := range slices.Sorted(maps.Keys(o.Meters)) {
		m := o.Meters[key]
		for _, name := range slices.Concat([]string{m.Field}, m.GroupBy, slices.Sorted(maps.Keys(m.Where))) {
			if !strings.EqualFold(plain(name), plain(written)) {
				continue
			}
			if !exact {
				f.name, exact = name, name == written
			}
			f.numeric = f.numeric || name == m.Field && m.Aggregate != policy.Unique
		}
	}
	return f
}
