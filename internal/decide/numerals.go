package decide

import (
	"strconv"
	"sync/atomic"
	"unsafe"
)

// numerals holds the text of recent numbers. Limits, resets and most remainders recur, so that a response seldom has
// to spell or allocate one.
type numerals [4096]atomic.Pointer[numeral]

// A numeral never changes once it is stored.
type numeral struct {
	n      int64
	size   uint8
	digits [20]byte
}

func (t *numerals) text(n int64) string {
	place := &t[uint64(n)%uint64(len(t))]
	e := place.Load()
	if e == nil || e.n != n {
		e = spell(place, n)
	}
	return unsafe.String(&e.digits[0], e.size)
}

func spell(place *atomic.Pointer[numeral], n int64) *numeral {
	e := &numeral{n: n}
	e.size = uint8(len(strconv.AppendInt(e.digits[:0], n, 10)))
	place.Store(e)
	return e
}
