package meter

import (
	"math/bits"
	"time"
)

// An index finds counters by id, with linear probing. Among a million counters a look-up waits for memory once, where
// a Go map waits three times, and unlike a map it gives memory back. The zero value is empty.
type index[C any] struct {
	places []place[C] // none, or a power of two
	len    int
	// sweepDue paces sweep.
	sweepDue Time
}

type place[C any] struct {
	id      CounterID
	counter *C // nil if the place is free
}

// placeOf returns where id is, or would go. Each size mixes ids in its own way, so that filling an index in the order
// of a larger one, as a restore does, makes no long chains.
func (x *index[C]) placeOf(id CounterID) *place[C] {
	const golden = 0x9e3779b97f4a7c15
	mask := uint64(len(x.places) - 1)
	shift := bits.LeadingZeros64(mask)
	for i := bits.RotateLeft64(uint64(id), 7*shift) * golden >> shift; ; i = (i + 1) & mask {
		if p := &x.places[i]; p.id == id || p.counter == nil {
			return p
		}
	}
}

func (x *index[C]) get(id CounterID) *C {
	if x.len == 0 {
		return nil
	}
	return x.placeOf(id).counter
}

// add takes an id that the index does not have.
func (x *index[C]) add(id CounterID, c *C) {
	if x.len++; 4*x.len > 3*len(x.places) {
		x.rebuild()
	}
	*x.placeOf(id) = place[C]{id, c}
}

// rebuild moves the counters to the fewest places of which they fill three quarters at most.
func (x *index[C]) rebuild() {
	old := x.places
	if x.places = nil; x.len == 0 {
		return
	}
	x.places = make([]place[C], 1<<bits.Len(uint(4*x.len/3)))
	for _, p := range old {
		if p.counter != nil {
			*x.placeOf(p.id) = p
		}
	}
}

// all yields each counter, in an order that the same calls reproduce.
func (x *index[C]) all(yield func(CounterID, *C) bool) {
	for _, p := range x.places {
		if p.counter != nil && !yield(p.id, p.counter) {
			return
		}
	}
}

// sweep deletes the ended counters. A large index is swept less often, so that the cost per second is bounded.
// ended must not use the index.
func (x *index[C]) sweep(now Time, ended func(CounterID, *C) bool) (visited int) {
	if now < x.sweepDue {
		return 0
	}
	visited = x.len
	for i, p := range x.places {
		if p.counter != nil && ended(p.id, p.counter) {
			x.places[i].counter = nil
			x.len--
		}
	}
	if x.len < visited {
		x.rebuild()
	}
	x.sweepDue = now.Add(min(time.Duration(x.len)*time.Millisecond, 10*time.Second))
	return visited
}
