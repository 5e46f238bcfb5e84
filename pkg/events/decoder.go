package events

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/wire"
)

// A Decoder reads batches with one allocation each. The zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	// Header is that of the batch last given to Reset.
	Header

	body []byte
	// text is a copy of body, of which every decoded string is a part.
	text     string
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
	if d.Header, d.body, err = verify(data); err != nil {
		return err
	}
	d.text = string(d.body)
	d.rewind()
	for i := 0; i < d.Count && d.r.Err() == nil; i++ {
		d.next()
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
	mask := uint16(r.Byte()) | uint16(r.Byte())<<8
	if mask&startsRun != 0 {
		*e = Event{}
	}
	e.Time += r.Varint()
	e.Duration = time.Duration(r.Varint()) * time.Microsecond
	for i, s := range &[textParts]*string{&e.Account, &e.KeyID, &e.Plan, &e.Route, &e.Method, &e.Call, &e.Limit} {
		if mask&(hasAccount<<i) != 0 {
			*s = d.string()
		}
	}
	if mask&hasVerdict != 0 {
		status, packed := r.Uvarint(), r.Uvarint()
		if status > math.MaxUint16 || packed>>1 > math.MaxUint8 {
			r.Fail(wire.ErrMalformed)
		}
		e.Status, e.Outcome, e.Billed = uint16(status), Outcome(packed>>1), packed&1 != 0
	}
	if mask&hasCosts != 0 {
		e.CU, e.Reserved, e.Throughput = r.Varint(), r.Varint(), r.Varint()
	}
	e.RequestID, e.IP, e.Person = d.hash(mask&hasRequestID), d.hash(mask&hasIP), d.hash(mask&hasPerson)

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

func (d *Decoder) string() string {
	n := len(d.r.Bytes())
	if n > MaxText {
		d.r.Fail(wire.ErrMalformed)
		return ""
	}
	return d.text[d.r.Offset()-n : d.r.Offset()]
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
