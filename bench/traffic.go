package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirmeter/weir/pkg/events"
)

var lastMonth = func() time.Time {
	year, month, _ := time.Now().UTC().Date()
	return time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC)
}()

// traffic makes events for keyCount accounts with two keys and addresses each, over 20 routes. The first account sends a
// tenth of them. 3% are refused and 1% fail.
type traffic struct {
	rng     *rand.Rand
	callers []caller
	routes  []string
}

type caller struct {
	account, key string
	ip           uint64
}

func newTraffic() *traffic {
	t := &traffic{rng: rand.New(rand.NewPCG(5, 6)), callers: make([]caller, 2*keyCount)}
	for i := range t.callers {
		t.callers[i] = caller{account(i / 2), fmt.Sprintf("key_%016x", t.rng.Uint64()), t.rng.Uint64()}
	}
	for i := range 20 {
		t.routes = append(t.routes, fmt.Sprintf("GET /v1/resource%d/{id}", i))
	}
	return t
}

func (t *traffic) next(at int64) events.Event {
	caller, route := t.rng.IntN(len(t.callers)), t.rng.IntN(len(t.routes))
	if t.rng.IntN(10) == 0 {
		caller %= 2
	}
	who := &t.callers[caller]
	e := events.Event{Account: who.account, KeyID: who.key, IP: who.ip, Plan: "p", Method: "GET"}
	e.Time, e.Route, e.Reserved, e.Throughput = at, t.routes[route], int64(1+route%5), int64(1+route%5)
	e.Duration = time.Duration(t.rng.ExpFloat64() * float64(20*time.Millisecond))
	switch n := t.rng.IntN(100); {
	case n < 3:
		e.Status, e.Outcome, e.Limit, e.RequestID, e.Duration = 429, events.Refused, "minute", t.rng.Uint64(), 0
	case n < 4:
		e.Status = 500
	default:
		e.Status, e.Billed, e.CU = 200, true, e.Reserved
	}
	return e
}
