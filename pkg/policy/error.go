package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// An Error lists what is wrong with a policy file, in line order.
type Error struct {
	File   string
	Faults []Fault
}

// A Fault is one mistake. Line starts at 1.
type Fault struct {
	Line  int
	Cause string
}

// Error returns one "file:line: cause" line for each fault.
func (e *Error) Error() string {
	lines := make([]string, len(e.Faults))
	for i, f := range e.Faults {
		lines[i] = fmt.Sprintf("%s:%d: %s", e.File, f.Line, f.Cause)
	}
	return strings.Join(lines, "\n")
}

const (
	maxFaults = 100
	maxCause  = 500
)

// faults collects the mistakes in one file.
type faults struct {
	found   []Fault
	reports int // repeats included
}

// full reports that further faults would go unreported, so that a file of them is not costly to refuse.
func (f *faults) full() bool { return f.reports >= maxFaults }

// at reports a fault, once however many aliases repeat it.
func (f *faults) at(line int, format string, args ...any) {
	if f.full() {
		return
	}
	f.reports++
	cause := fmt.Sprintf(format, args...)
	if len(cause) > maxCause {
		cause = cause[:maxCause/2] + " ... " + cause[len(cause)-maxCause/2:]
	}
	// A cause quotes the file, which must not break the line or steer a terminal.
	cause = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, cause)
	if fault := (Fault{line, cause}); !slices.Contains(f.found, fault) {
		f.found = append(f.found, fault)
	}
}

func (f *faults) err(filename string) error {
	if f.found == nil {
		return nil
	}
	slices.SortStableFunc(f.found, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{filename, f.found}
}

// nearest returns the known word that word is most likely a slip for, or "".
func (f *faults) nearest(word string, known []string) (near string) {
	if f.full() || len(word) > 64 {
		return ""
	}
	best := 2 + len(word)/4
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(k)); d < best && d < len(k) {
			near, best = k, d
		}
	}
	return near
}

// suggest returns the end of a cause: the near spelling, or else the choices if they are few.
func (f *faults) suggest(word string, known []string) string {
	if near := f.nearest(word, known); near != "" {
		return didYouMean(near)
	}
	if len(known) == 0 || len(known) > 16 {
		return ""
	}
	return "; the choices are " + strings.Join(known, ", ")
}

func didYouMean(word string) string { return fmt.Sprintf("; did you mean %q?", word) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
