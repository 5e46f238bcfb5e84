package cloudevent

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmeter/weir/pkg/events"
)

var (
	byteOrderMark = []byte("\ufeff")

	errTooLarge  = fmt.Errorf("it is larger than %d bytes", MaxEventBytes)
	errNotObject = errors.New("its data must be a JSON object")
)

// ReadJSON reads one event in the JSON format, or an array of them. A bad event gives an *Error.
func ReadJSON(body []byte) ([]Event, error) {
	r := newReader(body)
	inArray := r.PeekKind() == '['
	if inArray {
		_, _ = r.ReadToken()
	}
	var batch []Event
	fieldBytes := 0
	for !inArray && len(batch) == 0 || inArray && r.PeekKind() != ']' {
		if len(batch) == MaxBatch {
			return nil, fmt.Errorf("the batch has more than %d events: split it", MaxBatch)
		}
		var a attributes
		e, err := r.event(&a)
		if err != nil {
			return nil, &Error{Index: len(batch), ID: a.id, Cause: syntax(err)}
		}
		for _, f := range e.Fields {
			fieldBytes += len(f.Name) + len(f.Value)
		}
		if fieldBytes > MaxFieldBytes {
			return nil, fmt.Errorf("with their dotted names written out, the batch's fields pass %d MiB: split it", MaxFieldBytes>>20)
		}
		batch = append(batch, e)
	}
	if inArray {
		_, _ = r.ReadToken()
	}
	if !r.ended() {
		return nil, errors.New("there is more after the JSON value: send several events as an array")
	}
	return batch, nil
}

// readData reads the fields of a JSON object that stands alone.
func readData(data []byte) ([]events.Field, error) {
	r := newReader(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	if err := r.data(); err != nil {
		return nil, syntax(err)
	}
	if !r.ended() {
		return nil, errNotObject
	}
	return r.fields, nil
}

func syntax(err error) error {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("it is not valid JSON: %w, at byte %d", bad.Err, bad.ByteOffset)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	}
	return err
}

// A reader refuses names given twice, and text that is not UTF-8.
type reader struct {
	*jsontext.Decoder
	// start is the offset of the present event, and fields are its own.
	start  int64
	fields []events.Field
}

func newReader(text []byte) *reader {
	return &reader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(text, byteOrderMark)))}
}

func (r *reader) ended() bool {
	_, err := r.ReadToken()
	return errors.Is(err, io.EOF)
}

func (r *reader) token() (jsontext.Token, error) {
	t, err := r.ReadToken()
	if err == nil && r.InputOffset()-r.start > MaxEventBytes {
		err = errTooLarge
	}
	return t, err
}

func (r *reader) event(a *attributes) (Event, error) {
	open, err := r.ReadToken()
	if err != nil {
		return Event{}, err
	}
	if open.Kind() != '{' {
		return Event{}, errors.New("it is not a JSON object")
	}
	r.start, r.fields = r.InputOffset()-1, make([]events.Field, 0, len(r.fields))
	for hasData := false; ; {
		t, err := r.token()
		if err != nil {
			return Event{}, err
		}
		if t.Kind() == '}' {
			return a.event(r.fields)
		}
		switch name := t.String(); {
		case r.PeekKind() == 'n':
			_, err = r.token()
		case name != "data" && name != "data_base64":
			err = r.attribute(name, a.named(name))
		case hasData:
			err = errors.New("it has both data and data_base64")
		case name == "data":
			hasData, err = true, r.data()
		default:
			hasData, err = true, r.encodedData()
		}
		if err != nil {
			return Event{}, err
		}
	}
}

// attribute reads a value into text, or past it if text is nil.
func (r *reader) attribute(name string, text *string) error {
	t, err := r.token()
	switch kind := t.Kind(); {
	case err != nil:
		return err
	case kind == '{' || kind == '[':
		return fmt.Errorf("the attribute %.40q is an object or an array: an event's fields go in data", name)
	case text == nil:
		return nil
	case kind != '"':
		return fmt.Errorf("its %s must be a string", name)
	}
	if *text = t.String(); *text == "" {
		return fmt.Errorf("its %s is empty", name)
	}
	return nil
}

func (r *reader) encodedData() error {
	var text string
	if err := r.attribute("data_base64", &text); err != nil {
		return err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return errors.New("its data_base64 is not base64")
	}
	r.fields, err = readData(data)
	return err
}

func (r *reader) data() error {
	if kind := r.PeekKind(); kind != '{' && kind != 'n' {
		return errNotObject
	}
	return r.value("", 0)
}

// value adds the fields of a value that lies within depth objects or arrays. A null is no field.
func (r *reader) value(name string, depth int) error {
	if len(name) > MaxNameBytes {
		return fmt.Errorf("the name of the field %.40q is longer than %d bytes", name, MaxNameBytes)
	}
	t, err := r.token()
	if err != nil {
		return err
	}
	switch kind := t.Kind(); kind {
	case 'n':
		return nil
	case '{', '[':
		return r.members(name, depth, kind)
	case '0':
		text, err := Number(t.String())
		if err != nil {
			return fmt.Errorf("the field %s %w", name, err)
		}
		return r.add(name, text)
	}
	return r.add(name, t.String())
}

func (r *reader) members(prefix string, depth int, open jsontext.Kind) error {
	if depth == MaxDepth {
		return fmt.Errorf("its data is nested more than %d deep", MaxDepth)
	}
	if depth > 0 {
		prefix += "."
	}
	for i := 0; r.PeekKind() != '}' && r.PeekKind() != ']'; i++ {
		name := strconv.Itoa(i)
		if open == '{' {
			t, err := r.token()
			if err != nil {
				return err
			}
			name = t.String()
		}
		if err := r.value(prefix+name, depth+1); err != nil {
			return err
		}
	}
	_, err := r.token()
	return err
}

func (r *reader) add(name, value string) error {
	if len(r.fields) == MaxFields {
		return fmt.Errorf("its data has more than %d fields", MaxFields)
	}
	if slices.ContainsFunc(r.fields, func(f events.Field) bool { return f.Name == name }) {
		return fmt.Errorf("its data gives the field %s twice", name)
	}
	r.fields = append(r.fields, events.Field{Name: name, Value: value})
	return nil
}
