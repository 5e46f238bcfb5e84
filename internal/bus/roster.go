package bus

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/weirmeter/weir/pkg/meter"
)

const (
	rosterSubject = "weir.fleet.roster"
	rosterVersion = 1
)

// A Roster is the reconciler's list of edges, at a time on its own clock.
type Roster struct {
	At      meter.Time
	Members []meter.Member
}

// OnRoster calls fn with each request for the roster, until stop is called. answer may be called later.
func (b *Bus) OnRoster(fn func(answer func(Roster))) (stop func(), err error) {
	return b.subscribe(rosterSubject, func(m *nats.Msg) {
		fn(func(r Roster) {
			text, _ := json.Marshal(r) // numbers and booleans always encode
			_ = m.Respond(append([]byte{rosterVersion}, text...))
		})
	})
}

// Roster asks the reconciler for its edges. It fails with ErrNoReconciler while none is active.
func (b *Bus) Roster(ctx context.Context) (r Roster, err error) {
	answer, err := b.askReconciler(ctx, stallTimeout, rosterSubject, nil)
	if err != nil {
		return r, err
	}
	if len(answer) == 0 || answer[0] != rosterVersion {
		return r, fmt.Errorf("the roster is not of version %d, which this release reads", rosterVersion)
	}
	err = json.Unmarshal(answer[1:], &r)
	return r, err
}
