package decide

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"
)

// maxRecent bounds the table in front of ristretto to a quarter of a megabyte.
const maxRecent = 1 << 12

// callerCache is keyed by hashes under seeds of this process, so it holds no secret. It may answer with another caller
// than the one asked for: each must be checked.
type callerCache struct {
	*ristretto.Cache[uint64, *caller]
	// recent holds the callers of some slots. Reading it writes nothing, whereas every Get of ristretto takes a lock and
	// counts the hit.
	recent              []callerGroup
	slotSeed, proofSeed maphash.Seed
}

// A callerGroup is one cache line.
type callerGroup struct {
	// tags has a byte of each caller's slot, so that no other caller is fetched. The last byte says whose place goes next.
	tags    atomic.Uint64
	callers [7]atomic.Pointer[caller]
}

func (cc *callerCache) init(size int) (err error) {
	cc.slotSeed, cc.proofSeed = maphash.MakeSeed(), maphash.MakeSeed()
	cc.recent = make([]callerGroup, min(1<<bits.Len(uint(size/16)), maxRecent))
	cc.Cache, err = ristretto.NewCache(&ristretto.Config[uint64, *caller]{
		NumCounters:        10 * int64(size),
		MaxCost:            int64(size),
		BufferItems:        64,
		IgnoreInternalCost: true,
		KeyToHash:          func(slot uint64) (uint64, uint64) { return slot, 0 },
	})
	return err
}

// find returns the cached caller that is accepts, or nil.
func (cc *callerCache) find(slot uint64, is func(*caller) bool) *caller {
	const ones, signs = 0x01010101010101, 0x80808080808080
	group, tag := &cc.recent[slot&uint64(len(cc.recent)-1)], slot>>56
	// A byte of x is zero where the tag matches. Those bytes get their sign set in alike, as may the byte after one.
	x := group.tags.Load() ^ tag*ones
	for alike := (x - ones) &^ x & signs; alike != 0; alike &= alike - 1 {
		if who := group.callers[bits.TrailingZeros64(alike)/8].Load(); who != nil && is(who) {
			return who
		}
	}
	who, found := cc.Get(slot)
	if !found || !is(who) {
		return nil
	}
	group.put(tag, who)
	return who
}

// put takes the oldest place. Two at once can leave a wrong tag, which only sends a request on to ristretto.
func (g *callerGroup) put(tag uint64, who *caller) {
	tags := g.tags.Load()
	place := tags >> 56
	g.callers[place].Store(who)
	g.tags.Store(tags&^(0xff<<56|0xff<<(8*place)) | tag<<(8*place) | (place+1)%uint64(len(g.callers))<<56)
}
