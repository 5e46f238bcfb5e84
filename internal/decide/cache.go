package decide

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"
)

// maxRecent bounds the table in front of ristretto to half a megabyte.
const maxRecent = 1 << 16

// callerCache is keyed by hashes under seeds of this process, so it holds no secret. It may answer with another caller
// than the one asked for: each must be checked.
type callerCache struct {
	*ristretto.Cache[uint64, *caller]
	// recent holds a caller for some slots. Reading it writes nothing, whereas every Get of ristretto takes a lock and
	// counts the hit.
	recent              []atomic.Pointer[caller]
	slotSeed, proofSeed maphash.Seed
}

func (cc *callerCache) init(size int) (err error) {
	cc.slotSeed, cc.proofSeed = maphash.MakeSeed(), maphash.MakeSeed()
	cc.recent = make([]atomic.Pointer[caller], min(1<<(bits.Len(uint(size))-1), maxRecent))
	cc.Cache, err = ristretto.NewCache(&ristretto.Config[uint64, *caller]{
		NumCounters:        10 * int64(size),
		MaxCost:            int64(size),
		BufferItems:        64,
		IgnoreInternalCost: true,
		KeyToHash:          func(slot uint64) (uint64, uint64) { return slot, 0 },
	})
	return err
}

func (cc *callerCache) hashSecret(secret string) (slot, proof uint64) {
	return maphash.String(cc.slotSeed, secret), maphash.String(cc.proofSeed, secret) | 1
}

// find returns the cached caller that is accepts, or nil.
func (cc *callerCache) find(slot uint64, is func(*caller) bool) *caller {
	mask := uint64(len(cc.recent) - 1)
	first, second := &cc.recent[slot&mask], &cc.recent[(slot^1)&mask]
	for _, place := range [...]*atomic.Pointer[caller]{first, second} {
		if who := place.Load(); who != nil && is(who) {
			return who
		}
	}
	who, found := cc.Get(slot)
	if !found || !is(who) {
		return nil
	}
	if displaced := first.Swap(who); displaced != nil {
		second.Store(displaced)
	}
	return who
}
