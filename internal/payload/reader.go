// Package payload reads the parts of a JSON request body that decide what it costs and whom it counts against.
//
// A client gains from any body that Weir reads one way and the upstream another. So the reader is strict, and refuses
// what parsers are known to disagree on. Its errors name the cause and never quote the body.
package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxBytes bounds a body.
	MaxBytes = 8 << 20
	// MaxDepth bounds how deep objects and arrays nest.
	MaxDepth = 128
	// MaxCalls bounds a batch.
	MaxCalls = 100_000
	// MaxValue bounds a method or a field's value, in bytes as sent.
	MaxValue = 4096
)

// ErrTooLarge marks a body past [MaxBytes] or [MaxCalls], which deserves a 413. Every other error deserves a 400.
var ErrTooLarge = errors.New("the body is too large")

// A reader walks one body. It is pooled, so nothing that it returns may outlive release.
type reader struct {
	in   bytes.Buffer // the decoder reads a bytes.Buffer in place
	dec  jsontext.Decoder
	text []byte // the last unescaped string
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func open(body []byte) (*reader, error) {
	switch {
	case len(body) > MaxBytes:
		return nil, fmt.Errorf("%w: the most is %d bytes", ErrTooLarge, MaxBytes)
	case bytes.HasPrefix(body, []byte("\uFEFF")):
		return nil, errors.New("the body starts with a byte-order mark, which JSON does not allow")
	case !utf8.Valid(body):
		return nil, errors.New("the body is not valid UTF-8")
	}
	r := readers.Get().(*reader)
	r.reset(body)
	return r, nil
}

func (r *reader) reset(body []byte) {
	r.in = *bytes.NewBuffer(body)
	r.dec.Reset(&r.in)
}

func (r *reader) release() {
	r.reset(nil)
	readers.Put(r)
}

// token consumes one token.
func (r *reader) token() error {
	if _, err := r.dec.ReadToken(); err != nil {
		return explain(err)
	}
	if r.dec.StackDepth() > MaxDepth {
		return fmt.Errorf("the body nests deeper than %d levels", MaxDepth)
	}
	return nil
}

// skip consumes one value.
func (r *reader) skip() error {
	for depth := r.dec.StackDepth(); ; {
		if err := r.token(); err != nil || r.dec.StackDepth() <= depth {
			return err
		}
	}
}

// unexpected returns the error for a next value of the wrong kind, or for no value at all.
func (r *reader) unexpected(format string, args ...any) error {
	if err := r.token(); err != nil {
		return err
	}
	return fmt.Errorf(format, args...)
}

// scalar consumes a key or a scalar value, and returns its text and its length as sent.
func (r *reader) scalar() (text []byte, sent int, err error) {
	raw, err := r.dec.ReadValue()
	switch {
	case err != nil:
		return nil, 0, explain(err)
	case raw[0] != '"':
		return raw, len(raw), nil
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1], len(raw) - 2, nil
	}
	r.text, err = jsontext.AppendUnquote(r.text[:0], raw)
	return r.text, len(raw) - 2, err
}

// value is scalar for the field called name, within MaxValue.
func (r *reader) value(name string) ([]byte, error) {
	text, sent, err := r.scalar()
	if sent > MaxValue {
		return nil, fmt.Errorf("%q is longer than %d bytes", name, MaxValue)
	}
	return text, err
}

// seek consumes the open object's members up to the value of name and reports true, or to the object's end.
// It refuses a key that only some parsers would take for name: encoding/json ignores case, and C stops at a NUL.
func (r *reader) seek(name string) (bool, error) {
	for r.dec.PeekKind() == '"' {
		key, sent, err := r.scalar()
		if err != nil {
			return false, err
		}
		if string(key) == name && (sent == len(key) || !isASCII(name)) {
			return true, nil
		}
		if sent != len(key) {
			key, _, _ = bytes.Cut(key, []byte{0})
		}
		if strings.EqualFold(string(key), name) {
			return false, fmt.Errorf("a key spells %q with other letter case or with escapes", name)
		}
		if err := r.skip(); err != nil {
			return false, err
		}
	}
	return false, r.token()
}

// isASCII tells names that no encoder has a reason to escape.
func isASCII(name string) bool { return utf8.RuneCountInString(name) == len(name) }

// member consumes an object, and calls read to consume the value of name if it has one.
func (r *reader) member(name string, read func() error) error {
	if err := r.token(); err != nil {
		return err
	}
	for {
		found, err := r.seek(name)
		if err != nil || !found {
			return err
		}
		if err := read(); err != nil {
			return err
		}
	}
}

// end checks that nothing follows the value.
func (r *reader) end() error {
	if len(bytes.TrimLeft(r.dec.UnreadBuffer(), " \t\r\n")) > 0 {
		return errors.New("the body has data after its JSON value")
	}
	return nil
}

// explain rewords the decoder's error, which quotes the body.
func explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the body ends before its JSON value does")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the body has a duplicate key at byte %d", syntax.ByteOffset)
	default:
		return fmt.Errorf("the body is not valid JSON at byte %d", syntax.ByteOffset)
	}
}
