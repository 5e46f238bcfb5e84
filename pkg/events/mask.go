package events

import "unsafe"

// An encoded event starts with a mask of the parts that follow, above a bit that says whether its key's id is packed. A
// string, the verdict, the costs or the address are left out when they are those of the event before; the other parts
// when they are zero.
const (
	hasAccount uint16 = 1 << iota
	hasKeyID
	hasPlan
	hasRoute
	hasMethod
	hasCall
	hasLimit
	hasVerdict
	hasCosts
	hasRequestID
	hasIP
	hasPerson
	hasShadow
	hasSubjects
	hasFields
	// startsRun makes the event before a zero Event, so that runs encoded apart can be joined.
	startsRun
)

// changes returns the event's mask.
func (r *run) changes(e *Event) (mask uint16) {
	if e.Account != r.account {
		mask |= hasAccount
	}
	if e.KeyID != r.keyID {
		mask |= hasKeyID
	}
	if l := &r.labels; !same(e.Plan, l[0]) || !same(e.Route, l[1]) || !same(e.Method, l[2]) || !same(e.Call, l[3]) || !same(e.Limit, l[4]) {
		mask |= r.labelChanges(e)
	}
	if e.RequestID|e.Person|uint64(len(e.Shadow)|len(e.Subjects)|len(e.Fields)) != 0 {
		mask |= extras(e)
	}
	if (verdict{e.Status, e.Outcome, e.Billed}) != r.verdict {
		mask |= hasVerdict
	}
	if (costs{e.CU, e.Reserved, e.Throughput}) != r.costs {
		mask |= hasCosts
	}
	return mask | part(hasIP, e.IP != r.ip) | part(startsRun, r.count == 0)
}

// same reports whether two strings are copies of one.
func same(a, b string) bool { return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b) }

// labels are in the order of their bits, from hasPlan.
func labels(e *Event) [5]*string {
	return [...]*string{&e.Plan, &e.Route, &e.Method, &e.Call, &e.Limit}
}

//go:noinline
func (r *run) labelChanges(e *Event) (mask uint16) {
	for i, label := range labels(e) {
		mask |= part(hasPlan<<i, *label != r.labels[i])
	}
	return mask
}

// extras returns the parts that are left out when they are zero.
func extras(e *Event) uint16 {
	return part(hasRequestID, e.RequestID != 0) | part(hasPerson, e.Person != 0) |
		part(hasShadow, len(e.Shadow) > 0) | part(hasSubjects, len(e.Subjects) > 0) | part(hasFields, len(e.Fields) > 0)
}

func part(bit uint16, present bool) uint16 {
	if present {
		return bit
	}
	return 0
}
