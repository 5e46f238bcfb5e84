package events

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/keyid"
	"github.com/weirmeter/weir/internal/wire"
)

// A Decoder reads batches with one allocation each. The zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	// Header is that of the batch last given to Reset.
	Header
	// Earliest and Latest are the least and greatest Time of its events, if it has any.
	Earliest, Latest int64

	body    []byte
	version byte
	// checking marks the pass that only adds up textSize. The next ones write every string to text.
	checking bool
	textSize int
	text     strings.Builder
	r        wire.Reader
	current  Event
	yielded  Event
	shadow   [MaxItems]string
	subjects [MaxItems]Subject
	fields   [MaxItems]Field
}

// Reset moves to another encoded batch and checks all of it, so that Events cannot fail half way. The error is an
// ErrCorrupt or an ErrVersion, and leaves no events. data must not change while the Decoder is on it.
func (d *Decoder) Reset(data []byte) (err error) {
	d.textSize = 0
	if d.Header, d.body, err = verify(data); err != nil {
		return err
	}
	d.version, d.checking = data[len(batchMagic)], true
	d.Earliest, d.Latest = math.MaxInt64, math.MinInt64
	d.rewind()
	for i := 0; i < d.Count && d.r.Err() == nil; i++ {
		d.next()
		d.Earliest, d.Latest = min(d.Earliest, d.current.Time), max(d.Latest, d.current.Time)
	}
	if err := d.r.Done(); err != nil {
		d.Header = Header{}
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

// Events yields each event with its index in the batch. The Event and its slices are reused for the next. Its strings
// stay valid, but share the memory of the whole batch: clone any that is kept for long.
func (d *Decoder) Events() iter.Seq2[int, *Event] {
	return func(yield func(int, *Event) bool) {
		d.rewind()
		d.checking = false
		d.text.Reset()
		d.text.Grow(d.textSize)
		for i := range d.Count {
			d.next()
			d.yielded = d.current // The next event builds on current, which the caller must not be able to change.
			if !yield(i, &d.yielded) {
				return
			}
		}
	}
}

// Decode reads a whole batch into memory of its own.
func Decode(data []byte) (Batch, error) {
	var d Decoder
	if err := d.Reset(data); err != nil {
		return Batch{}, err
	}
	b := Batch{Boot: d.Boot, Seq: d.Seq, Events: slices.Grow([]Event(nil), d.Count)}
	if len(d.Charges) > 0 {
		b.Charges = bytes.Clone(d.Charges)
	}
	for _, e := range d.Events() {
		e.Shadow, e.Subjects, e.Fields = slices.Clone(e.Shadow), slices.Clone(e.Subjects), slices.Clone(e.Fields)
		b.Events = append(b.Events, *e)
	}
	return b, nil
}

func (d *Decoder) rewind() { d.r, d.current = *wire.NewReader(d.body), Event{} }

func (d *Decoder) next() {
	r, e := &d.r, &d.current
	mask, packed := d.mask()
	if mask&startsRun != 0 {
		*e = Event{}
	}
	e.Time += r.Varint()
	e.Duration = time.Duration(r.Varint()) * time.Microsecond
	if mask&hasAccount != 0 {
		e.Account = d.account(e.Account)
	}
	if packed {
		e.KeyID = d.packedKeyID()
	} else if mask&hasKeyID != 0 {
		e.KeyID = d.string()
	}
	for i, s := range &[...]*string{&e.Plan, &e.Route, &e.Method, &e.Call, &e.Limit} {
		if mask&(hasPlan<<i) != 0 {
			*s = d.string()
		}
	}
	if mask&hasVerdict != 0 {
		status, flags := r.Uvarint(), r.Uvarint()
		if status > math.MaxUint16 || flags>>1 > math.MaxUint8 {
			r.Fail(wire.ErrMalformed)
		}
		e.Status, e.Outcome, e.Billed = uint16(status), Outcome(flags>>1), flags&1 != 0
	}
	if mask&hasCosts != 0 {
		e.CU, e.Reserved, e.Throughput = r.Varint(), r.Varint(), r.Varint()
	}
	e.RequestID = d.hash(mask & hasRequestID)
	if mask&hasIP != 0 || d.version == 1 {
		e.IP = d.hash(mask & hasIP)
	}
	e.Person = d.hash(mask & hasPerson)

	e.Shadow, e.Subjects, e.Fields = nil, nil, nil
	if mask&hasShadow != 0 {
		e.Shadow = d.shadow[:d.items()]
		for i := range e.Shadow {
			e.Shadow[i] = d.string()
		}
	}
	if mask&hasSubjects != 0 {
		e.Subjects = d.subjects[:d.items()]
		for i := range e.Subjects {
			e.Subjects[i] = Subject{By: d.string(), Hash: r.Uint64()}
		}
	}
	if mask&hasFields != 0 {
		e.Fields = d.fields[:d.items()]
		for i := range e.Fields {
			e.Fields[i] = Field{Name: d.string(), Value: d.string()}
		}
	}
}

// mask also reports whether the key's id is packed.
func (d *Decoder) mask() (mask uint16, packed bool) {
	if d.version == 1 {
		return uint16(d.r.Byte()) | uint16(d.r.Byte())<<8, false
	}
	n := d.r.Uvarint()
	if n>>1 > math.MaxUint16 {
		d.r.Fail(wire.ErrMalformed)
	}
	return uint16(n >> 1), n&1 != 0
}

func (d *Decoder) account(before string) string {
	if d.version == 1 {
		return d.string()
	}
	n := d.r.Uvarint()
	shared := int(n % (maxShared + 1))
	if shared > len(before) {
		d.r.Fail(wire.ErrMalformed)
		return ""
	}
	return d.join(before[:shared], d.r.Take(n/(maxShared+1)))
}

func (d *Decoder) packedKeyID() string {
	var text [keyid.TextSize]byte
	if packed := d.r.Take(keyid.Size); !d.checking {
		keyid.AppendText(text[:0], packed)
	}
	return d.join("", text[:])
}

func (d *Decoder) string() string { return d.join("", d.r.Bytes()) }

// standIn gives the checking pass strings of the right length.
var standIn = strings.Repeat("?", MaxText)

func (d *Decoder) join(start string, rest []byte) string {
	n := len(start) + len(rest)
	switch {
	case n > MaxText:
		d.r.Fail(wire.ErrMalformed)
		return ""
	case d.checking:
		d.textSize += n
		return standIn[:n]
	}
	d.text.WriteString(start)
	d.text.Write(rest)
	return d.text.String()[d.text.Len()-n:]
}

func (d *Decoder) hash(present uint16) uint64 {
	if present == 0 {
		return 0
	}
	return d.r.Uint64()
}

func (d *Decoder) items() int {
	n := int(d.r.Byte())
	if n == 0 || n > MaxItems {
		d.r.Fail(wire.ErrMalformed)
		return 0
	}
	return n
}
