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

var ballast []byte

// TuneRuntime sets Go's runtime up for a server. It leaves a GOMAXPROCS from the environment alone.
var TuneRuntime = sync.OnceFunc(func() {
	ballast = make([]byte, heapFloor)
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
})
