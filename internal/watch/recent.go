package watch

import (
	"maps"
	"sync"
)

// mostRecent bounds a set while its job is held up. A sweep finds the registered accounts that did not fit.
const mostRecent = 200_000

// A recent set holds what a job has yet to look at. Its zero value is empty, and it is safe for concurrent use.
type recent[T interface {
	comparable
	// Clone returns a copy that does not keep a whole batch in memory.
	Clone() T
}] struct {
	mu    sync.Mutex
	items map[T]*int // how many rounds have looked at each since it was noted
}

func (r *recent[T]) note(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if looks := r.items[item]; looks != nil {
		*looks = 0
	} else if r.items == nil {
		r.items = map[T]*int{item.Clone(): new(int)}
	} else if len(r.items) < mostRecent {
		r.items[item.Clone()] = new(int)
	}
}

// look runs a round over the items. If it succeeds, those that have been through that many rounds are dropped.
func (r *recent[T]) look(rounds int, round func([]T) error) error {
	r.mu.Lock()
	items := make([]T, 0, len(r.items))
	for item, looks := range r.items {
		items = append(items, item)
		*looks++
	}
	r.mu.Unlock()
	if err := round(items); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.items, func(_ T, looks *int) bool { return *looks >= rounds })
	return nil
}
