package cloudevent

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ReadLine reads one event of a file. It may leave out specversion, and the id, source and type that are given here.
// readTime reads its time.
func ReadLine(line []byte, defaults Event, readTime func(string) (time.Time, error)) (Event, error) {
	r := newReader(line)
	e, err := r.event(&attributes{specversion: "1.0", id: defaults.ID, source: defaults.Source, kind: defaults.Type, readTime: readTime})
	if err == nil && !r.ended() {
		err = errors.New("there is more after the event: give each its own line")
	}
	return e, syntax(err)
}

// AppendJSON appends the event in the JSON format. Every field is a string, which meters read as they do a number.
func (e Event) AppendJSON(dst []byte) []byte {
	member := func(name, value string) {
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		dst, _ = jsontext.AppendQuote(dst, name) // Callers have checked that it is UTF-8.
		dst, _ = jsontext.AppendQuote(append(dst, ':'), value)
	}
	dst = append(dst, `{"specversion":"1.0"`...)
	member("id", e.ID)
	member("source", e.Source)
	member("type", e.Type)
	member("subject", e.Account)
	if !e.Time.IsZero() {
		member("time", e.Time.Format(time.RFC3339Nano))
	}
	dst = append(dst, `,"data":{`...)
	for _, f := range e.Fields {
		member(f.Name, f.Value)
	}
	return append(dst, "}}"...)
}
