package daemon

import (
	"os"
	"runtime"
	"sync"
)

const (
	// heapFloor is memory that is allocated and never touched, so that the collector runs as if the heap were this much
	// larger. A small heap is otherwise collected many times a second under load.
	heapFloor = 64 << 20
	// spareProcessors keep the cores busy while goroutines wait for the disk. Such a one holds its processor until the
	// runtime notices, which can take longer than the fsync.
	spareProcessors = 2
)

// TuneRuntime sets Go's runtime up for a server. It leaves a GOMAXPROCS from the environment alone.
func TuneRuntime() { tuned() }

// tuned keeps its result, and so the heap's floor, for the life of the process.
var tuned = sync.OnceValue(func() []byte {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
	return make([]byte, heapFloor)
})
