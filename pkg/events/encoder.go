package events

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"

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

const (
	minEventBytes = 3
	// maxShared is the most bytes that an account takes from the start of the one before.
	maxShared = 8
	// maxFront is the most bytes that an event takes up to the end of a packed id.
	maxFront = 4*binary.MaxVarintLen64 + MaxText + keyid.Size
)

// A run is events encoded one after another. The zero value is empty.
//
// Its rare steps are kept out of line, so that a request's code fits the instruction cache.
type run struct {
	buf   []byte
	count int
	// reserved is how far buf may be extended.
	reserved int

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

// reserve makes room for the next events. Clearing it fetches its cache lines all at once, where a shard would otherwise wait
// for each in turn as it unlocks.
//
//go:noinline
func (r *run) reserve() {
	const ahead = maxFront + 1<<10
	r.buf = slices.Grow(r.buf, ahead)
	clear(r.buf[max(r.reserved, len(r.buf)) : len(r.buf)+ahead])
	r.reserved = len(r.buf) + ahead
}

func (r *run) add(e *Event) {
	if len(r.buf)+maxFront > r.reserved {
		r.reserve()
	}
	mask := r.changes(e)
	id := e.ParsedKeyID
	if mask&hasKeyID == 0 {
		id = nil
	} else if id == nil {
		if parsed, ok := keyid.Parse(e.KeyID); ok {
			id = &parsed
		}
	}
	all := [...]uint64{uint64(mask)<<1 | uint64(part(1, id != nil)), zigzag(e.Time - r.time), zigzag(int64(e.Duration / time.Microsecond)), 0}
	numbers, account := all[:3], ""
	if mask&hasAccount != 0 {
		account = clip(e.Account)
		shared := sharedStart(account, r.account)
		account = account[shared:]
		numbers, all[3] = all[:], uint64(len(account)*(maxShared+1)+shared)
	}
	b := r.buf[:cap(r.buf)]
	n := putUvarints(b, len(r.buf), numbers)
	n += copy(b[n:], account)
	if id != nil {
		*(*keyid.ID)(b[n:]) = *id
		n, mask = n+keyid.Size, mask&^hasKeyID
	}
	r.buf = r.buf[:n]
	r.count++
	r.account, r.keyID, r.time = e.Account, e.KeyID, e.Time
	if mask&^hasAccount != 0 {
		r.buf = r.appendRest(r.buf, mask, e)
	}
}

// putUvarints writes at b[n], and returns the end. With [binary.PutUvarint], an event takes a third more instructions.
func putUvarints(b []byte, n int, numbers []uint64) int {
	for _, number := range numbers {
		for ; number >= 0x80; number >>= 7 {
			b[n] = byte(number) | 0x80
			n++
		}
		b[n] = byte(number)
		n++
	}
	return n
}

// zigzag makes of n what [binary.AppendVarint] would.
func zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>63) }

// sharedStart measures the start that ids mostly share, such as "acct_".
func sharedStart(a, b string) int {
	if len(a) < maxShared || len(b) < maxShared {
		return 0
	}
	return bits.TrailingZeros64(start(a)^start(b)) / 8
}

func start(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:maxShared])) }

// appendRest encodes the parts after the account and a packed id.
func (r *run) appendRest(b []byte, mask uint16, e *Event) []byte {
	if mask&hasKeyID != 0 {
		b = wire.AppendString(b, clip(e.KeyID))
	}
	for i, label := range labels(e) {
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
	return cut(s)
}

//go:noinline
func cut(s string) string {
	n := MaxText
	for n > MaxText-utf8.UTFMax+1 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}
