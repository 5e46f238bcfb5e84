package replay

import (
	"container/heap"
	"net/http"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// NoKey stands for the limit that refuses a request with no key on a route that is no longer public.
const NoKey = "(no key)"

// request decides a recorded request again, and rewrites e as the proposed policy would have recorded it.
func (r *run) request(e *events.Event, inRange bool) {
	then := r.book.RulesAt(time.Unix(0, e.Time))
	if then == nil {
		then = r.rules
	}
	was, refusedBy, reported := e.Outcome, e.Limit, e.Billed && e.CU != e.Reserved
	recordedCU, route := e.CU, r.route(then, e)
	quote, known := route.quote(e)
	r.doubts.add(inRange && !known, unpriced, route.Pattern)
	end := charges.Ending{Cost: quote, Fields: e.Fields, Status: int(e.Status)}
	if reported {
		end.Cost = quote.Settled(e.CU)
	}
	e.Route, e.Reserved, e.Throughput = route.Pattern, quote.CU, quote.Throughput
	e.Outcome, e.Billed, e.CU, e.Limit, e.Shadow = events.Admitted, false, 0, "", nil
	if route.Exempt {
		return
	}
	if e.Account == "" && !route.Public {
		turnAway(e, NoKey, http.StatusUnauthorized)
		return
	}
	r.claim(then, e, quote, inRange)
	if was == events.Refused && r.stillCapped(then, e.Plan, refusedBy) {
		turnAway(e, refusedBy, http.StatusTooManyRequests)
		return
	}
	for i := range r.claims {
		if e.Call == "batch" && charges.NeverFits(&r.claims[i]) && !r.credits.Extend(r.limits[i]) {
			turnAway(e, r.limits[i].Name, http.StatusRequestEntityTooLarge)
			return
		}
	}
	decision := r.admit(e, quote)
	var refusing int
	refusing, r.shadow = charges.Review(r.claims, r.limits, r.shadow[:0])
	if e.Shadow = r.shadow; decision.Verdict != meter.Admitted {
		turnAway(e, r.limits[refusing].Name, uint16(charges.RefusalStatus(r.limits[refusing])))
		return
	}
	if was != events.Admitted {
		end.Status = http.StatusOK
	}
	end.Billed = !r.rules.Unbilled.Has(end.Status)
	if e.Status, e.Billed = uint16(end.Status), end.Billed; e.Billed {
		e.CU = end.Cost.CU
	} else {
		e.Limit = ""
	}
	if e.Status == http.StatusSwitchingProtocols {
		r.openSocket(e, recordedCU)
	}
	for i, cl := range r.claims {
		if amount := end.Leaves(r.limits[i]); amount != cl.Cost || cl.Limit.Deferred {
			heap.Push(&r.inFlight, &settlement{decision.At.Add(e.Duration), cl, amount})
		}
	}
}

func turnAway(e *events.Event, limit string, status uint16) {
	e.Outcome, e.Limit, e.Status, e.Duration, e.Fields = events.Refused, limit, status, 0, nil
}

// claim makes the request's claim on each limit whose counter can be named from the event.
func (r *run) claim(then *charges.Rules, e *events.Event, quote policy.Cost, inRange bool) {
	var overrides map[string]int64
	var calendar *meter.Calendar
	account := r.Mirror.Account(e.Account)
	if account != nil {
		overrides, calendar = account.TermsAt(time.Unix(0, e.Time)).Overrides, account.Calendar
	}
	if e.Plan != "" && r.rules.Plans[e.Plan] == nil {
		r.doubts.add(inRange, planDropped, e.Plan)
		if account != nil {
			e.Plan = account.Plan
		}
	}
	who := r.book.Caller(r.rules, e)
	r.credits = r.rules.CreditsOf(e.Plan, who, account.PursesAt(time.Unix(0, e.Time)))
	onSocket := e.Method == http.MethodGet && e.Call != ""
	r.met, r.limits, r.claims = r.rules.AppendLimits(r.met[:0], e.Route, e.Plan), r.limits[:0], r.claims[:0]
	for _, l := range r.met {
		if onSocket && l.Rule.Kind == meter.Concurrent {
			continue
		}
		r.doubts.add(inRange && l.Unit == policy.Spend, unpricedCap, l.Name)
		id, ok := r.rules.Counter(l, who, e)
		if !ok || l.CountsBy(policy.Person) && !slices.Equal(then.Identify.Person, r.rules.Identify.Person) {
			r.doubts.add(inRange, uncounted, l.Name)
			continue
		}
		r.doubts.add(inRange && l.CountsBy(policy.IP) && !slices.Equal(then.TrustedProxies, r.rules.TrustedProxies), otherProxies, l.Name)
		r.limits = append(r.limits, l)
		r.claims = append(r.claims, meter.Claim{Limit: r.rules.Rule(l, overrides), Counter: id, Cost: l.Amount(quote), Calendar: calendar})
	}
}
