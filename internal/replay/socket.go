package replay

import (
	"container/heap"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// A socket is an upgrade that the replay admitted. A cost that was set on it later is an event of the same instant.
type socket struct {
	route, paid string
	billed      bool
	// repriced is how much more the upgrade cost in the replay, which a later cost covers.
	repriced int64
	claims   []meter.Claim
	limits   []*policy.Limit
}

// openSocket keeps the claims of the request that was just decided.
func (r *run) openSocket(e *events.Event, recordedCU int64) {
	s := socket{route: e.Route, paid: e.Limit, billed: e.Billed, repriced: e.CU - recordedCU}
	for i, cl := range r.claims {
		if l := r.limits[i]; charges.TakesLateCost(l) {
			cl.Cost = 0 // so that settling this copy adds to what the first has paid
			s.claims, s.limits = append(s.claims, cl), append(s.limits, l)
		}
	}
	r.sockets[e.RequestID] = s
}

// continueSocket charges a late cost, and rewrites e as the proposed policy would have recorded it.
func (r *run) continueSocket(e *events.Event) {
	s, admitted := r.sockets[e.RequestID]
	if !admitted {
		e.Billed, e.CU, e.Limit, e.Fields = false, 0, "", nil
		return
	}
	if e.Route, e.Limit, e.Billed = s.route, s.paid, s.billed; e.CU > 0 && s.billed {
		e.CU = max(e.CU-s.repriced, 0)
	} else {
		e.CU = 0
	}
	end := charges.EndingOf(e)
	for i, cl := range s.claims {
		heap.Push(&r.inFlight, &settlement{meter.Time(e.Time).Add(e.Duration), cl, end.Leaves(s.limits[i])})
	}
}
