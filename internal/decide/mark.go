package decide

import "sync/atomic"

// A phase is where a Check is in its request.
type phase uint64

const (
	idle   phase = iota
	busy         // in a short step that uses the cache, the edge or the recorder
	open         // admitted; nothing in the Check changes until it leaves this phase
	seized       // finished by Close
	phases
)

// A mark shows others a Check's phase, and how many requests it has opened. Only Close and the counts visit them all, so
// that knowing what is in flight costs a request no shared lock. Both are in one word, which saves an atomic write.
type mark struct {
	word atomic.Uint64
	_    [56]byte // keeps marks off each other's cache lines
}

func (m *mark) phase() phase   { return phase(m.word.Load()) % phases }
func (m *mark) opened() uint64 { return m.word.Load() / uint64(phases) }

// set and open are for the Check's own goroutine, while it is not open.
func (m *mark) set(p phase) { m.word.Store(m.opened()*uint64(phases) + uint64(p)) }
func (m *mark) open()       { m.word.Store((m.opened()+1)*uint64(phases) + uint64(open)) }

// take moves an open Check to p. Of its goroutine and Close, only one succeeds.
func (m *mark) take(p phase) bool {
	word := m.word.Load()
	return phase(word)%phases == open && m.word.CompareAndSwap(word, word-uint64(open)+uint64(p))
}
