package meter

import (
	"math/bits"
	"time"
)

// drain frees what a bucket has earned by now. The arithmetic is exact: amounts times nanoseconds need 128 bits.
func (u *Use) drain(l *Limit, now Time) {
	if u.Level == 0 {
		return
	}
	hi, lo := bits.Mul64(uint64(now-u.At), uint64(l.Max))
	lo, carry := bits.Add64(lo, uint64(u.Drip), 0)
	if hi += carry; hi < uint64(l.Per) {
		if freed, drip := bits.Div64(hi, lo, uint64(l.Per)); freed < uint64(u.Level) {
			u.Level, u.Drip = u.Level-int64(freed), int64(drip)
			return
		}
	}
	u.Level, u.Drip = 0, 0
}

// drainTime returns how long a bucket takes to free amount, rounded up. One that frees nothing reports its window.
func (l *Limit) drainTime(amount, drip int64) time.Duration {
	if l.Max == 0 || amount <= 0 {
		return l.Per
	}
	hi, lo := bits.Mul64(uint64(amount), uint64(l.Per))
	lo, borrow := bits.Sub64(lo, uint64(drip)+1, 0)
	if hi -= borrow; hi >= uint64(l.Max) {
		return century
	}
	d, _ := bits.Div64(hi, lo, uint64(l.Max))
	return time.Duration(min(d, uint64(century))) + 1
}
