package decide

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/weirmeter/weir/internal/expect"
)

func TestTheTableKeepsAGroupsLatestCallers(t *testing.T) {
	var cache callerCache
	expect.NoError(t, cache.init(1))
	defer cache.Close()
	random, group := rand.New(rand.NewPCG(1, 2)), &cache.recent[0]
	var slots []uint64
	for range 500 {
		slot := random.Uint64N(4)<<56 | random.Uint64()>>8 // few tags, so that many are alike
		slots = append(slots, slot)
		group.put(slot>>56, &caller{proof: slot})
		for i, slot := range slots {
			found := cache.find(slot, func(who *caller) bool { return who.proof == slot }) != nil
			if found != (i >= len(slots)-len(group.callers)) {
				t.Fatalf("caller %d of %d: found is %v", i, len(slots), found)
			}
		}
	}
}

func TestACallerLiesOnWholeCacheLines(t *testing.T) {
	var c caller
	expect.Equal(t, "the start of the second line", unsafe.Offsetof(c.checked), 64)
	expect.Equal(t, "the size, to which the allocator aligns it", unsafe.Sizeof(c), 256)
}
