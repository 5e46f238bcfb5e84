package events

import (
	"encoding/binary"
	"math/bits"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weirmeter/weir/internal/keyid"
	"github.com/weirmeter/weir/internal/wire"
)

// Bounds on an event. Encoding keeps an event that exceeds them, and clips it.
const (
	// MaxText is the most bytes in any string. A longer one is cut at a rune boundary.
	MaxText = 512
	// MaxItems is the most entries in each of Shadow, Subjects and Fields. The first ones are kept.
	MaxItems = 32
)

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

	minEventBytes = 3
	// maxShared is the most bytes that an account takes from the start of the one before.
	maxShared = 8
)

// A run is events encoded one after another. The zero value is empty.
type run struct {
	buf   []byte
	count int

	// The event before.
	account, keyID string
	labels         [5]string
	time           int64
	verdict        verdict
	costs          costs
	ip             uint64
}

type verdict struct {
	status  uint16
	outcome Outcome
	billed  bool
}

type costs struct{ cu, reserved, throughput int64 }

func (r *run) reset() { *r = run{buf: r.buf[:0]} }

func (r *run) add(e *Event) {
	mask := r.changes(e)
	var id keyid.Parsed
	var packed bool
	if mask&hasKeyID != 0 {
		id, packed = keyid.Parse(e.KeyID)
		r.keyID = e.KeyID
	}
	b := binary.AppendUvarint(r.buf, uint64(mask)<<1|uint64(part(1, packed)))
	b = binary.AppendVarint(b, e.Time-r.time)
	b = binary.AppendVarint(b, int64(e.Duration/time.Microsecond))
	if mask&hasAccount != 0 {
		b, r.account = appendAccount(b, e.Account, r.account), e.Account
	}
	if packed {
		b = id.Append(b)
	} else if mask&hasKeyID != 0 {
		b = wire.AppendString(b, clip(e.KeyID))
	}
	if mask&^(hasAccount|hasKeyID) != 0 {
		b = r.appendRest(b, mask, e)
	}
	r.buf, r.time = b, e.Time
	r.count++
}

// changes returns the event's mask.
func (r *run) changes(e *Event) uint16 {
	return part(startsRun, r.count == 0) |
		part(hasAccount, differs(e.Account, r.account)) |
		part(hasKeyID, differs(e.KeyID, r.keyID)) |
		part(hasPlan, differs(e.Plan, r.labels[0])) |
		part(hasRoute, differs(e.Route, r.labels[1])) |
		part(hasMethod, differs(e.Method, r.labels[2])) |
		part(hasCall, differs(e.Call, r.labels[3])) |
		part(hasLimit, differs(e.Limit, r.labels[4])) |
		part(hasVerdict, verdict{e.Status, e.Outcome, e.Billed} != r.verdict) |
		part(hasCosts, costs{e.CU, e.Reserved, e.Throughput} != r.costs) |
		part(hasRequestID, e.RequestID != 0) |
		part(hasIP, e.IP != r.ip) |
		part(hasPerson, e.Person != 0) |
		part(hasShadow, len(e.Shadow) > 0) |
		part(hasSubjects, len(e.Subjects) > 0) |
		part(hasFields, len(e.Fields) > 0)
}

func part(bit uint16, present bool) uint16 {
	if present {
		return bit
	}
	return 0
}

// differs is a != b, without a call for two copies of one string.
func differs(a, b string) bool {
	return len(a) != len(b) || unsafe.StringData(a) != unsafe.StringData(b) && a != b
}

// appendAccount leaves out the start that ids mostly share, such as "acct_".
func appendAccount(b []byte, account, before string) []byte {
	account, shared := clip(account), 0
	if min(len(account), len(before)) >= maxShared {
		shared = bits.TrailingZeros64(start(account)^start(before)) / 8
	}
	return append(binary.AppendUvarint(b, uint64((len(account)-shared)*(maxShared+1)+shared)), account[shared:]...)
}

func start(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:maxShared])) }

// appendRest encodes the parts after the key's id.
func (r *run) appendRest(b []byte, mask uint16, e *Event) []byte {
	for i, label := range &[...]*string{&e.Plan, &e.Route, &e.Method, &e.Call, &e.Limit} {
		if mask&(hasPlan<<i) != 0 {
			b, r.labels[i] = wire.AppendString(b, clip(*label)), *label
		}
	}
	if mask&hasVerdict != 0 {
		r.verdict = verdict{e.Status, e.Outcome, e.Billed}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(e.Status)), uint64(e.Outcome)<<1|uint64(part(1, e.Billed)))
	}
	if mask&hasCosts != 0 {
		r.costs = costs{e.CU, e.Reserved, e.Throughput}
		b = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(b, e.CU), e.Reserved), e.Throughput)
	}
	if mask&hasRequestID != 0 {
		b = binary.LittleEndian.AppendUint64(b, e.RequestID)
	}
	if mask&hasIP != 0 {
		b, r.ip = binary.LittleEndian.AppendUint64(b, e.IP), e.IP
	}
	if mask&hasPerson != 0 {
		b = binary.LittleEndian.AppendUint64(b, e.Person)
	}
	if mask&(hasShadow|hasSubjects|hasFields) != 0 {
		b = appendLists(b, e)
	}
	return b
}

func appendLists(b []byte, e *Event) []byte {
	if n := min(len(e.Shadow), MaxItems); n > 0 {
		b = append(b, byte(n))
		for _, name := range e.Shadow[:n] {
			b = wire.AppendString(b, clip(name))
		}
	}
	if n := min(len(e.Subjects), MaxItems); n > 0 {
		b = append(b, byte(n))
		for _, s := range e.Subjects[:n] {
			b = binary.LittleEndian.AppendUint64(wire.AppendString(b, clip(s.By)), s.Hash)
		}
	}
	if n := min(len(e.Fields), MaxItems); n > 0 {
		b = append(b, byte(n))
		for _, f := range e.Fields[:n] {
			b = wire.AppendString(wire.AppendString(b, clip(f.Name)), clip(f.Value))
		}
	}
	return b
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
