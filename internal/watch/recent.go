package watch

import (
	"maps"
	"slices"
	"sync"
	"time"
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
	items map[T]*time.Time // when each was last noted. To assign to the map would replace the key, which is a clone.
}

func (r *recent[T]) note(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if noted := r.items[item]; noted != nil {
		*noted = time.Now()
	} else if r.items == nil {
		r.items = map[T]*time.Time{item.Clone(): new(time.Now())}
	} else if len(r.items) < mostRecent {
		r.items[item.Clone()] = new(time.Now())
	}
}

// look runs a round over the items. If it succeeds, those that were noted more than keep before it began are dropped.
func (r *recent[T]) look(keep time.Duration, round func([]T) error) error {
	r.mu.Lock()
	items, oldest := slices.Collect(maps.Keys(r.items)), time.Now().Add(-keep)
	r.mu.Unlock()
	if err := round(items); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.items, func(_ T, noted *time.Time) bool { return noted.Before(oldest) })
	return nil
}
