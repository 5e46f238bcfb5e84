package bus

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirmeter/weir/internal/wire"
	"github.com/weirmeter/weir/pkg/meter"
)

// fleetVersion leads every message that a Codec writes. schemas/fleet.md describes the formats.
const fleetVersion = 1

var errBadCounter = errors.New("a counter's limit or use is out of range")

// A Codec encodes and decodes the fleet's messages. Decoded limits that are equal are shared between messages.
// The zero value is ready. It is not safe for concurrent use.
type Codec struct {
	shared meter.Limits

	// One function describes each layout. It reads if in is set, and otherwise appends to out.
	in  *wire.Reader
	out []byte

	clock  meter.Time // the previous time in the message, from which the next is a difference
	limits []limitEntry
	index  map[*meter.Limit]int
	recent int
}

// A limitEntry is a limit that the message has spelt out, with the expiry of its previous charge.
type limitEntry struct {
	limit        *meter.Limit
	expiry, span meter.Time
}

func (c *Codec) reset() {
	if c.shared == nil {
		c.shared, c.index = meter.Limits{}, map[*meter.Limit]int{}
	}
	clear(c.index)
	c.in, c.out, c.clock, c.limits, c.recent = nil, nil, 0, c.limits[:0], 0
}

func encode[T any](c *Codec, dst []byte, v *T, layout func(*Codec, *T)) []byte {
	c.reset()
	c.out = append(dst, fleetVersion)
	layout(c, v)
	return c.out
}

func decode[T any](c *Codec, data []byte, v *T, layout func(*Codec, *T)) error {
	c.reset()
	c.in = wire.NewReader(data)
	if version := c.in.Byte(); version != fleetVersion {
		return fmt.Errorf("it has version %d, and this release reads version %d", version, fleetVersion)
	}
	layout(c, v)
	return c.in.Done()
}

func signed[T ~int64](c *Codec, v *T) {
	if c.in != nil {
		*v = T(c.in.Varint())
	} else {
		c.out = binary.AppendVarint(c.out, int64(*v))
	}
}

func unsigned[T ~uint64 | ~uint8 | ~int](c *Codec, v *T) {
	if c.in != nil {
		*v = T(c.in.Uvarint())
	} else {
		c.out = binary.AppendUvarint(c.out, uint64(*v))
	}
}

func hash[T ~uint64](c *Codec, v *T) {
	if c.in != nil {
		*v = T(c.in.Uint64())
	} else {
		c.out = binary.LittleEndian.AppendUint64(c.out, uint64(*v))
	}
}

func list[S ~[]T, T any](c *Codec, s *S, item func(*Codec, *T)) {
	if c.in == nil {
		c.out = binary.AppendUvarint(c.out, uint64(len(*s)))
	} else if n := c.in.Count(1); n <= cap(*s) {
		*s = (*s)[:n]
		clear(*s)
	} else {
		*s = make(S, n)
	}
	for i := range *s {
		item(c, &(*s)[i])
	}
}

func (c *Codec) amounts(values ...*int64) {
	for _, v := range values {
		signed(c, v)
	}
}

func (c *Codec) flags(values ...*bool) {
	var bits uint8
	for i, v := range values {
		if *v {
			bits |= 1 << i
		}
	}
	if unsigned(c, &bits); c.in != nil {
		for i, v := range values {
			*v = bits&(1<<i) != 0
		}
	}
}

// since codes a time as its difference from base.
func (c *Codec) since(base meter.Time, t *meter.Time) {
	d := *t - base
	if signed(c, &d); c.in != nil {
		*t = base + d
	}
}

func (c *Codec) time(t *meter.Time) {
	c.since(c.clock, t)
	c.clock = *t
}

// limit codes a limit as its number in the message, followed by its fields the first time.
func (c *Codec) limit(l **meter.Limit) *limitEntry {
	n := c.recent
	if c.in == nil && (n >= len(c.limits) || c.limits[n].limit != *l) {
		var known bool
		if n, known = c.index[*l]; !known {
			n = len(c.limits)
			c.index[*l] = n
		}
	}
	unsigned(c, &n)
	if n < 0 || n >= len(c.limits) {
		n = len(c.limits)
		c.limits = append(c.limits, limitEntry{limit: c.newLimit(*l)})
	}
	if c.recent = n; c.in != nil {
		*l = c.limits[n].limit
	}
	return &c.limits[n]
}

func (c *Codec) newLimit(l *meter.Limit) *meter.Limit {
	if c.in == nil {
		c.limitFields(l)
		return l
	}
	var read meter.Limit
	if c.limitFields(&read); c.in.Err() != nil {
		return &meter.Limit{}
	}
	return c.shared.Intern(read)
}

func (c *Codec) limitFields(l *meter.Limit) {
	unsigned(c, &l.Kind)
	c.flags(&l.Deferred, &l.Strict, &l.Shadow, &l.Afterwards)
	c.amounts(&l.Max, &l.Burst, &l.Dearest)
	signed(c, &l.Per)
	signed(c, &l.Lockout)
	if c.in != nil && !l.Valid() {
		c.in.Fail(errBadCounter)
	}
}

func (c *Codec) use(u *meter.Use) {
	c.time(&u.At)
	c.amounts(&u.Level, &u.Open, &u.Debt, &u.Grain, &u.Drip)
	// A busy window's slots are evenly spaced, so each is coded against a repeat of the last step.
	previous, step, sum, least := u.At, meter.Time(0), int64(0), int64(1)
	list(c, &u.Slots, func(c *Codec, s *meter.Slot) {
		c.since(previous+step, &s.Expiry)
		signed(c, &s.Amount)
		previous, step, sum, least = s.Expiry, s.Expiry-previous, sum+s.Amount, min(least, s.Amount)
	})
	// Only a bucket has a level without slots, and a bucket has no debt.
	consistent := sum == u.Level || len(u.Slots) == 0 && u.Debt == 0
	if c.in != nil && (!consistent || min(least-1, u.Level, u.Open, u.Debt, u.Drip) < 0) {
		c.in.Fail(errBadCounter)
	}
}
