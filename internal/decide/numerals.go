package decide

import (
	"strconv"
	"sync/atomic"
	"unsafe"
)

// numerals holds the header values of recent numbers. Limits, resets and most remainders recur, so that a response
// seldom has to spell or allocate one.
type numerals [4096]atomic.Pointer[numeral]

type numeral struct {
	n      int64
	value  [1]string
	digits [20]byte
	size   int32
}

// value returns n as a header's value, which other responses may share.
func (t *numerals) value(n int64) []string {
	place := &t[uint64(n)%uint64(len(t))]
	e := place.Load()
	// A value that a handler has overwritten in place is not served again.
	if e == nil || e.n != n || unsafe.StringData(e.value[0]) != &e.digits[0] || len(e.value[0]) != int(e.size) {
		e = &numeral{n: n}
		e.size = int32(len(strconv.AppendInt(e.digits[:0], n, 10)))
		e.value[0] = unsafe.String(&e.digits[0], e.size)
		place.Store(e)
	}
	return e.value[:]
}
