// Package replay runs recorded traffic through a proposed policy, on the limit code that edges run.
package replay

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// maxHeld bounds the counters, requests in flight and accounts that a replay holds, and so its memory.
	maxHeld = 1_000_000
	// sweepEvery is the fewest events between two sweeps of the counters.
	sweepEvery = 4096
)

// ErrTooLarge means that a replay would hold too much in memory.
var ErrTooLarge = fmt.Errorf("the replay would hold more than %d counters and accounts at once: shorten the range", maxHeld)

// Config describes a replay.
type Config struct {
	Ledger *ledger.Ledger
	Mirror *accounts.Mirror
	// Policy is put in force at From, on counters that hold what was really admitted before then.
	Policy   *policy.Policy
	From, To time.Time
	// Progress, if set, is told now and then how many events have been read, of about how many.
	Progress func(done, total uint64) error
	// Observe, if set, is given each replayed event of the range, as it was and as it would have been: with the outcome,
	// cost and billing that Policy gives it. Both are valid only during the call.
	Observe func(recorded, replayed *ledger.Event)
}

// Run replays the range. It fails with accounts.ErrInvalid for a policy that no edge could enforce.
func Run(ctx context.Context, c Config) (*Report, error) {
	if err := accounts.CheckPolicy(c.Policy); err != nil {
		return nil, err
	}
	if !c.From.Before(c.To) {
		return nil, errors.New("from must be before to")
	}
	r := &run{
		Config:  c,
		book:    charges.NewBook(c.Mirror),
		rules:   charges.Compile(c.Policy, c.Mirror.Secret()),
		edge:    meter.NewEdge(meter.EdgeConfig{Alone: true}),
		tally:   tally{accounts: map[string]*Outcome{}},
		doubts:  doubts{},
		routes:  map[routeKey]routing{},
		sockets: map[uint64]socket{},
		bills:   map[billKey]*bill{},
	}
	start := warmUpStart(r.rules, c.Mirror.Accounts(), c.From)
	if err := r.spendEarlier(ctx, start); err != nil {
		return nil, err
	}
	if err := c.Ledger.Scan(ctx, ledger.Scan{From: start, To: c.To, Progress: c.Progress}, r.take); err != nil {
		return nil, err
	}
	report := r.tally.report()
	report.Bills, report.Totals = r.priceBills()
	report.From, report.To, report.WarmedFrom, report.Caveats = c.From, c.To, start, r.caveats(report)
	return report, nil
}

// A run is the state of one replay.
type run struct {
	Config
	book  *charges.Book
	rules *charges.Rules
	edge  *meter.Edge

	inFlight   settlements
	untilSweep int
	tally      tally
	doubts     doubts
	routes     map[routeKey]routing
	sockets    map[uint64]socket // of the last event's instant, by request id
	bills      map[billKey]*bill
	billed     int // how many bills and values of unique meters are held

	// These keep their memory from one event to the next.
	replayed  ledger.Event
	met       []*policy.Limit
	limits    []*policy.Limit // of the claims
	claims    []meter.Claim
	credits   charges.Credits
	shadow    []string
	adjusting []meter.Charge
}

func (r *run) take(e *ledger.Event) error {
	now, inRange := meter.Time(e.Time), e.Time >= r.From.UnixNano()
	for len(r.inFlight) > 0 && r.inFlight[0].at <= now {
		s := heap.Pop(&r.inFlight).(*settlement)
		r.edge.Settle(s.at, &s.claim, s.amount)
	}
	if e.Time != r.replayed.Time {
		clear(r.sockets)
	}
	r.replayed = *e
	switch {
	case e.Type != policy.RequestEvent:
		r.outside(e)
	case e.Outcome == events.Continued:
		r.continueSocket(&r.replayed.Event)
	case e.Outcome == events.Rejected:
		r.doubts.add(inRange, rejected, "")
		inRange = false
	case e.Method == http.MethodOptions && e.Account == "" && e.Outcome == events.Admitted && !e.Billed && e.Reserved == 0:
		inRange = false // a preflight, which meets no limit
	case inRange:
		r.request(&r.replayed.Event, true)
		r.tally.add(&e.Event, &r.replayed.Event)
	case e.Outcome == events.Admitted:
		r.request(&r.replayed.Event, false)
	}
	r.doubts.add(e.Voided, voided, "")
	if inRange {
		if r.bill(e, &r.replayed); r.Observe != nil {
			r.Observe(e, &r.replayed)
		}
	}
	return r.sweep(now)
}

// sweep forgets what has expired, seldom enough that its cost for each event is constant.
func (r *run) sweep(now meter.Time) error {
	if r.untilSweep--; r.untilSweep > 0 {
		return nil
	}
	r.edge.Changed() // or the edge keeps every charge to a quota
	r.edge.Sweep(now)
	counters := r.edge.Len()
	if r.untilSweep = max(sweepEvery, counters/4); counters+len(r.inFlight)+len(r.tally.accounts)+r.billed > maxHeld {
		return ErrTooLarge
	}
	return nil
}

// outside charges an outside event.
func (r *run) outside(e *ledger.Event) {
	at := time.Unix(0, e.Time)
	account := r.Mirror.Account(e.Account)
	r.adjusting = r.rules.AppendOutside(r.adjusting[:0], &charges.Outside{
		Account: e.Account, Type: e.Type, Time: at, Received: at, Fields: e.Fields,
	}, account)
	for _, c := range r.adjusting {
		r.charge(c, r.calendar(e.Account))
	}
}

// charge makes an adjustment, as a request that nothing refuses and that is settled at once.
func (r *run) charge(c meter.Charge, calendar *meter.Calendar) {
	open := *c.Limit
	open.Afterwards = false
	claims := []meter.Claim{{Limit: &open, Counter: c.Counter, Calendar: calendar}}
	r.edge.Admit(c.At, claims)
	r.edge.Settle(c.At, &claims[0], c.Amount)
}

// A settlement is a claim of a request in flight, and what the request will leave on it.
type settlement struct {
	at     meter.Time
	claim  meter.Claim
	amount int64
}

// settlements is a heap, earliest first.
type settlements []*settlement

func (s settlements) Len() int           { return len(s) }
func (s settlements) Less(i, j int) bool { return s[i].at < s[j].at }
func (s settlements) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *settlements) Push(x any)        { *s = append(*s, x.(*settlement)) }

func (s *settlements) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
