package events

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// runBytes is the size at which a shard starts a new run.
const runBytes = 32 << 10

// buffers hold encoded events between Record and the sealer, in a shard for each processor.
type buffers struct {
	shards []shard
	// near serves only to give a processor the shard that it used last, whose memory is in its cache.
	near  sync.Pool
	spare sync.Pool // of runs
	turn  atomic.Uint32
	// held counts the bytes of filled runs that are not yet sealed.
	held atomic.Int64
}

type shard struct {
	mu     sync.Mutex
	open   *run
	filled []*run
	closed bool
	_      [128]byte // Keeps shards off each other's cache lines.
}

func newBuffers() *buffers {
	b := &buffers{shards: make([]shard, 2*runtime.GOMAXPROCS(0))}
	b.spare.New = func() any { return &run{buf: make([]byte, 0, runBytes+runBytes/4)} }
	b.near.New = func() any { return b.anyShard() }
	return b
}

func (b *buffers) anyShard() *shard { return &b.shards[b.turn.Add(1)%uint32(len(b.shards))] }

// add reports whether it took the event, which it does until close, and whether that filled a run.
func (b *buffers) add(e *Event) (ok, filled bool) {
	s := b.near.Get().(*shard)
	if !s.mu.TryLock() {
		s = b.anyShard()
		s.mu.Lock()
	}
	if ok = s.open != nil || b.openLocked(s); ok {
		s.open.add(e)
		if filled = len(s.open.buf) >= runBytes; filled {
			b.finishLocked(s)
		}
	}
	s.mu.Unlock()
	b.near.Put(s)
	return ok, filled
}

// openLocked starts a run, unless the shard is closed. Like finishLocked it is rare, and kept out of the request's code.
//
//go:noinline
func (b *buffers) openLocked(s *shard) bool {
	if !s.closed {
		s.open = b.spare.Get().(*run)
	}
	return !s.closed
}

//go:noinline
func (b *buffers) finishLocked(s *shard) {
	b.held.Add(int64(len(s.open.buf)))
	s.filled, s.open = append(s.filled, s.open), nil
}

// take appends every buffered event to dst. If last is set, the buffers accept no more.
func (b *buffers) take(dst []*run, last bool) []*run {
	for i := range b.shards {
		s := &b.shards[i]
		s.mu.Lock()
		if s.open != nil {
			b.finishLocked(s)
		}
		dst = append(dst, s.filled...)
		clear(s.filled)
		s.filled, s.closed = s.filled[:0], s.closed || last
		s.mu.Unlock()
	}
	return dst
}

// release gives back a run from take.
func (b *buffers) release(r *run) {
	b.held.Add(-int64(len(r.buf)))
	r.reset()
	b.spare.Put(r)
}
