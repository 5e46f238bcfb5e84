// Package weircost reads and writes the Weir-Cost header: `9`, or `cu=9, input=812, model="small"`.
package weircost

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

// Header is the name of the header and of the trailer.
const Header = "Weir-Cost"

// Limits on one Weir-Cost.
const (
	MaxBytes      = 4096
	MaxFields     = 32
	MaxNameBytes  = 64
	MaxValueBytes = 256
)

const blanks = " \t"

// A Cost is what a response said that it cost.
type Cost struct {
	// CU holds only if HasCU.
	CU     int64
	HasCU  bool
	Fields []events.Field
}

// Parse reads a header's value. Its errors quote no value, since values may be personal.
func Parse(s string) (Cost, error) {
	if len(s) > MaxBytes {
		return Cost{}, fmt.Errorf("it is longer than %d bytes", MaxBytes)
	}
	var c Cost
	for {
		name, value, rest, err := member(strings.TrimLeft(s, blanks))
		if err == nil {
			err = c.add(name, value)
		}
		if err != nil {
			return Cost{}, err
		}
		if rest = strings.TrimLeft(rest, blanks); rest == "" {
			return c, nil
		}
		var ok bool
		if s, ok = strings.CutPrefix(rest, ","); !ok {
			return Cost{}, fmt.Errorf("a comma must follow the value of %s", name)
		}
	}
}

// member reads `name=value`, or a bare value, which is the cu.
func member(s string) (name, value, rest string, err error) {
	name, rest = word(s)
	after, named := strings.CutPrefix(strings.TrimLeft(rest, blanks), "=")
	if !named {
		return "cu", name, rest, nil
	}
	if !isName(name) {
		return "", "", "", fmt.Errorf("a name must be a letter or _, then letters, digits, _ . or -, and at most %d bytes", MaxNameBytes)
	}
	if after = strings.TrimLeft(after, blanks); !strings.HasPrefix(after, `"`) {
		if value, rest = word(after); value == "" {
			return "", "", "", fmt.Errorf("%s has no value", name)
		}
		return name, value, rest, nil
	}
	quoted, err := strconv.QuotedPrefix(after)
	if err == nil {
		value, err = strconv.Unquote(quoted)
	}
	if err != nil {
		return "", "", "", fmt.Errorf("the value of %s has a bad escape or no closing quote", name)
	}
	return name, value, after[len(quoted):], nil
}

func word(s string) (word, rest string) {
	if i := strings.IndexAny(s, blanks+`,;="`); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func isName(s string) bool {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z'
		later := c == '.' || c == '-' || '0' <= c && c <= '9'
		if !letter && (i == 0 || !later) {
			return false
		}
	}
	return s != "" && len(s) <= MaxNameBytes
}

func (c *Cost) add(name, value string) error {
	switch {
	case strings.EqualFold(name, "cu"):
		if c.HasCU {
			return errors.New("cu is given twice")
		}
		if whole, fraction, ok := strings.Cut(value, "."); ok && strings.Trim(fraction, "0") == "" {
			value = whole // as languages with only floats print a whole number
		}
		n, err := strconv.ParseUint(value, 10, 63)
		if err != nil || n > meter.MaxAmount {
			return fmt.Errorf("cu must be a whole number from 0 to %d", meter.MaxAmount)
		}
		c.CU, c.HasCU = int64(n), true
	case c.index(name) >= 0:
		return fmt.Errorf("%s is given twice", name)
	case len(c.Fields) == MaxFields:
		return fmt.Errorf("it has more than %d fields", MaxFields)
	case len(value) > MaxValueBytes || !utf8.ValidString(value):
		return fmt.Errorf("the value of %s must be UTF-8 of at most %d bytes", name, MaxValueBytes)
	default:
		c.Fields = append(c.Fields, events.Field{Name: name, Value: value})
	}
	return nil
}

func (c *Cost) index(name string) int {
	return slices.IndexFunc(c.Fields, func(f events.Field) bool { return f.Name == name })
}

// Merge lays a later cost, such as a trailer's, over c.
func (c *Cost) Merge(later Cost) error {
	fields := later.Fields
	for _, f := range c.Fields {
		if later.index(f.Name) < 0 {
			fields = append(fields, f)
		}
	}
	if len(fields) > MaxFields {
		return fmt.Errorf("the header and the trailer have more than %d fields", MaxFields)
	}
	c.Fields = fields
	if later.HasCU {
		c.CU, c.HasCU = later.CU, true
	}
	return nil
}

// Format writes a header's value.
func Format(cu int64, fields []events.Field) string {
	b := strconv.AppendInt(make([]byte, 0, 128), cu, 10)
	for _, f := range fields {
		b = append(append(b, ", "...), f.Name...)
		b = strconv.AppendQuote(append(b, '='), f.Value)
	}
	return string(b)
}
