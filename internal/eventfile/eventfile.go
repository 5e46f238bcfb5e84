// Package eventfile reads outside events from JSON Lines and CSV, as people save them.
package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// noID stands for the id of a row that has none. No real id holds this character.
const noID = "\uffff"

// jsonLine finds an object at the start of a text, or of a later line. In a CSV cell its quotes would be doubled.
var jsonLine = regexp.MustCompile(`^\{|\n\{"[^"]`)

// Options say what a file leaves out.
type Options struct {
	// Source and Type are those of a row that names none.
	Source, Type string
	// Zone is that of times that have no offset. Without it they are refused.
	Zone *time.Location
	// Meters say how the names of a CSV file's fields are spelt, and which hold numbers.
	Meters map[string]*policy.Meter
}

// Read calls visit for each event, and adds the line to any error. A row with no id gets one that follows from its
// content and from how many equal rows came before it.
func Read(file io.Reader, o Options, visit func(line int, e cloudevent.Event) error) error {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 2*cloudevent.MaxEventBytes)
	start, _ := text.Peek(4096) // A failure shows again in the next read.
	read := o.readCSV
	if start = bytes.TrimSpace(start); bytes.HasPrefix(start, []byte("[")) {
		return errors.New("this looks like a JSON array: give each event its own line, as `jq -c '.[]'` does")
	} else if jsonLine.Match(start) {
		read = o.readLines
	}
	count, equal := 0, map[[16]byte]int{}
	err := read(text, func(line int, e cloudevent.Event) error {
		if count++; e.ID == noID {
			if e.Time.IsZero() {
				return errors.New("a row with no id needs a time, to tell it from the rows of other files")
			}
			content := contentOf(e)
			equal[content]++
			e.ID = fmt.Sprintf("%x-%d", content, equal[content])
		}
		return visit(line, e)
	})
	if err == nil && count == 0 {
		return errors.New("there are no events in it")
	}
	return err
}

// contentOf does not depend on the file's format, the order of fields or the spelling of times and numbers.
func contentOf(e cloudevent.Event) [16]byte {
	fields := slices.SortedFunc(slices.Values(e.Fields), func(a, b events.Field) int { return cmp.Compare(a.Name, b.Name) })
	text := fmt.Appendf(nil, "%q %q %d", e.Type, e.Account, e.Time.UnixNano())
	for _, f := range fields {
		number, _ := cloudevent.Number(f.Value)
		text = fmt.Appendf(text, " %q=%q", f.Name, cmp.Or(number, f.Value))
	}
	sum := sha256.Sum256(text)
	return [16]byte(sum[:])
}

func (o Options) time(text string) (time.Time, error) { return Time(text, o.Zone) }

func (o Options) readLines(text *bufio.Reader, visit func(int, cloudevent.Event) error) error {
	for line := 1; ; line++ {
		content, err := text.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("line %d: it is longer than %d bytes", line, cloudevent.MaxEventBytes)
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if content = bytes.TrimSpace(content); len(content) > 0 {
			e, err := cloudevent.ReadLine(content, cloudevent.Event{ID: noID, Source: o.Source, Type: o.Type}, o.time)
			if err == nil {
				e.Account = norm.NFC.String(e.Account) // as in a CSV file
				err = visit(line, e)
			}
			if err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}
