package events

import (
	"encoding/binary"
	"time"
	"unicode/utf8"

	"github.com/weirmeter/weir/internal/wire"
)

// Bounds on an event. Encoding keeps an event that exceeds them, and clips it.
const (
	// MaxText is the most bytes in any string. A longer one is cut at a rune boundary.
	MaxText = 512
	// MaxItems is the most entries in each of Shadow, Subjects and Fields. The first ones are kept.
	MaxItems = 32
)

// An encoded event starts with a mask of the parts that follow. A string, the verdict or the costs are left out when
// they are those of the event before; the other parts when they are zero.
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

	textParts     = 7
	minEventBytes = 4
)

// A run is events encoded one after another. The zero value is empty.
type run struct {
	buf   []byte
	count int

	// The event before. Its strings are places in buf, so nothing of a caller's is retained.
	text    [textParts]span
	time    int64
	verdict verdict
	costs   costs
}

// A span is where a string lies in a run.
type span struct{ from, size int }

func (p *span) holds(b []byte, s string) bool {
	return len(s) == p.size && (s == "" || s == string(b[p.from:p.from+len(s)]))
}

// append encodes s and moves the span to it.
func (p *span) append(b []byte, s string) []byte {
	s = clip(s)
	b = wire.AppendString(b, s)
	*p = span{len(b) - len(s), len(s)}
	return b
}

type verdict struct {
	status  uint16
	outcome Outcome
	billed  bool
}

type costs struct{ cu, reserved, throughput int64 }

func (r *run) reset() { *r = run{buf: r.buf[:0]} }

func (r *run) add(e *Event) {
	var mask uint16
	if r.count == 0 {
		mask = startsRun
	}
	start := len(r.buf)
	b := append(r.buf, 0, 0)
	b = binary.AppendVarint(b, e.Time-r.time)
	b = binary.AppendVarint(b, int64(e.Duration/time.Microsecond))
	r.time = e.Time

	// Unrolled, because a loop over the strings is measurably slower.
	if last := &r.text[0]; !last.holds(b, e.Account) {
		b, mask = last.append(b, e.Account), mask|hasAccount
	}
	if last := &r.text[1]; !last.holds(b, e.KeyID) {
		b, mask = last.append(b, e.KeyID), mask|hasKeyID
	}
	if last := &r.text[2]; !last.holds(b, e.Plan) {
		b, mask = last.append(b, e.Plan), mask|hasPlan
	}
	if last := &r.text[3]; !last.holds(b, e.Route) {
		b, mask = last.append(b, e.Route), mask|hasRoute
	}
	if last := &r.text[4]; !last.holds(b, e.Method) {
		b, mask = last.append(b, e.Method), mask|hasMethod
	}
	if last := &r.text[5]; !last.holds(b, e.Call) {
		b, mask = last.append(b, e.Call), mask|hasCall
	}
	if last := &r.text[6]; !last.holds(b, e.Limit) {
		b, mask = last.append(b, e.Limit), mask|hasLimit
	}
	if v := (verdict{e.Status, e.Outcome, e.Billed}); v != r.verdict {
		mask |= hasVerdict
		r.verdict = v
		packed := uint64(v.outcome) << 1
		if v.billed {
			packed |= 1
		}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(v.status)), packed)
	}
	if c := (costs{e.CU, e.Reserved, e.Throughput}); c != r.costs {
		mask |= hasCosts
		r.costs = c
		b = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(b, c.cu), c.reserved), c.throughput)
	}
	if e.RequestID != 0 {
		mask |= hasRequestID
		b = binary.LittleEndian.AppendUint64(b, e.RequestID)
	}
	if e.IP != 0 {
		mask |= hasIP
		b = binary.LittleEndian.AppendUint64(b, e.IP)
	}
	if e.Person != 0 {
		mask |= hasPerson
		b = binary.LittleEndian.AppendUint64(b, e.Person)
	}
	if len(e.Shadow)|len(e.Subjects)|len(e.Fields) != 0 {
		b, mask = appendLists(b, mask, e)
	}
	binary.LittleEndian.PutUint16(b[start:], mask)
	r.buf = b
	r.count++
}

func appendLists(b []byte, mask uint16, e *Event) ([]byte, uint16) {
	if n := min(len(e.Shadow), MaxItems); n > 0 {
		mask |= hasShadow
		b = append(b, byte(n))
		for _, name := range e.Shadow[:n] {
			b = wire.AppendString(b, clip(name))
		}
	}
	if n := min(len(e.Subjects), MaxItems); n > 0 {
		mask |= hasSubjects
		b = append(b, byte(n))
		for _, s := range e.Subjects[:n] {
			b = binary.LittleEndian.AppendUint64(wire.AppendString(b, clip(s.By)), s.Hash)
		}
	}
	if n := min(len(e.Fields), MaxItems); n > 0 {
		mask |= hasFields
		b = append(b, byte(n))
		for _, f := range e.Fields[:n] {
			b = wire.AppendString(wire.AppendString(b, clip(f.Name)), clip(f.Value))
		}
	}
	return b, mask
}

func clip(s string) string {
	if len(s) <= MaxText {
		return s
	}
	n := MaxText
	for n > MaxText-utf8.UTFMax+1 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}
