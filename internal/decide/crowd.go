package decide

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// maxCounters is how many counters an edge holds before it takes no new subject that a request names.
const maxCounters = 2_000_000

var errCrowded = errors.New("too many subjects")

// A crowd says whether the edge is at its bound. Counting locks every shard, so it is done once a second.
type crowd struct {
	recount atomic.Int64 // a meter.Time
	full    atomic.Bool
}

// turnsAway reports whether the counter would be a new one, of the request's choosing, on an edge that has no room.
// Evicting another instead would let a flood reset anyone's limit.
func (d *Decider) turnsAway(now meter.Time, l *policy.Limit, counter meter.CounterID) bool {
	if due := d.crowd.recount.Load(); int64(now) >= due && d.crowd.recount.CompareAndSwap(due, int64(now.Add(time.Second))) {
		held := d.cfg.Edge.Len()
		full := held >= cmp.Or(d.cfg.MaxCounters, maxCounters)
		if d.crowd.full.Store(full); full {
			d.warn.Warn().Int("counters", held).Msg("too many subjects: new ones get 503 until some counters expire")
		}
	}
	return d.crowd.full.Load() && slices.ContainsFunc(l.By, chosenByRequest) && !d.cfg.Edge.InUse(now, counter)
}

func chosenByRequest(by policy.Source) bool {
	return by.Kind != policy.Key && by.Kind != policy.Account && by.Kind != policy.Global
}
