package policy

import (
	"fmt"
	"strings"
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
