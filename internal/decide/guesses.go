package decide

import (
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// An address may try guessBurst unknown keys at once, and then one every guessEvery.
const (
	guessBurst = 30
	guessEvery = time.Second
)

// guesses counts unknown keys by address, in a fixed megabyte. Addresses that hash to one slot share it, which costs
// them little: a key that this edge knows is never held up.
type guesses [1 << 16]struct {
	paidOff atomic.Int64 // the meter.Time at which the slot is empty again
	last    atomic.Uint64
}

func (g *guesses) slowed(address uint64, now meter.Time) bool {
	return meter.Time(g[uint16(address)].paidOff.Load()).Sub(now) > (guessBurst-1)*guessEvery
}

// add counts a guess. The same wrong key again is a client's mistake, and goes on getting the 401 that explains it.
func (g *guesses) add(address, key uint64, now meter.Time) {
	slot := &g[uint16(address)]
	if slot.last.Swap(key) == key {
		return
	}
	for {
		old := slot.paidOff.Load()
		next := min(max(meter.Time(old), now).Add(guessEvery), now.Add(guessBurst*guessEvery))
		if slot.paidOff.CompareAndSwap(old, int64(next)) {
			return
		}
	}
}
