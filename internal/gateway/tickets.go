package gateway

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

const (
	// MaxTickets is how many requests may await settling on one edge.
	MaxTickets = 100_000
	// remembered is how many of the latest tickets are known to have been settled or not, at a bit each.
	remembered = 1 << 22
)

var (
	tooManyTickets = problem.New(http.StatusServiceUnavailable, fmt.Sprintf("%d checks already await settling.", MaxTickets))
	badTicket      = problem.New(http.StatusBadRequest, "The ticket is not one that a check gave.")
	foreignTicket  = problem.New(http.StatusMisdirectedRequest, "The ticket is from another enforcer, or from before a restart. Settle with the one that was asked.")
	lapsedTicket   = problem.New(http.StatusGone, "The ticket's time has run out, and the request is already recorded.")
)

// tickets holds the requests that await settling. A ticket is this edge's prefix and a serial number.
type tickets struct {
	prefix string
	most   int

	mu       sync.Mutex
	reserved int // those in open, and those being decided
	issued   uint64
	open     map[uint64]*parked
	settled  []uint64 // a ring of bits, by serial number
}

type parked struct {
	check    *decide.Check
	response decide.Response
	lapse    *time.Timer
}

func (t *tickets) init(most int) {
	t.prefix, t.most = rand.Text(), most
	t.open, t.settled = map[uint64]*parked{}, make([]uint64, remembered/64)
}

// reserve takes room for a ticket. It comes before the decision, so that a request with no room is not charged.
func (t *tickets) reserve() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reserved == t.most {
		return false
	}
	t.reserved++
	return true
}

func (t *tickets) unreserve() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reserved--
}

func (t *tickets) bitLocked(serial uint64) (word *uint64, mask uint64) {
	return &t.settled[serial%remembered/64], 1 << (serial % 64)
}

func (t *tickets) issue(c *decide.Check, within time.Duration) string {
	p := &parked{check: c}
	c.Park(&p.response)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.issued++
	serial := t.issued
	word, mask := t.bitLocked(serial)
	*word &^= mask
	t.open[serial] = p
	p.lapse = time.AfterFunc(within, func() {
		if p, _ := t.take(serial, false); p != nil {
			p.check.Finish()
		}
	})
	return t.prefix + "." + strconv.FormatUint(serial, 10)
}

// take hands an open request to its one finisher. For any other it returns nil, with no problem if it was settled.
func (t *tickets) take(serial uint64, settling bool) (*parked, *problem.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	word, mask := t.bitLocked(serial)
	p, recent := t.open[serial], t.issued-serial < remembered
	switch {
	case serial == 0 || serial > t.issued:
		return nil, badTicket
	case p == nil && recent && *word&mask != 0:
		return nil, nil
	case p == nil:
		return nil, lapsedTicket
	case settling && recent:
		*word |= mask
	}
	p.lapse.Stop()
	delete(t.open, serial)
	t.reserved--
	return p, nil
}

// Settle finishes the request that got the ticket, with its status and, unless that is empty, a Weir-Cost value.
// A repeat succeeds and changes nothing.
func (g *Gateway) Settle(ticket string, status int, cost string) *problem.Problem {
	prefix, number, _ := strings.Cut(ticket, ".")
	serial, err := strconv.ParseUint(number, 10, 64)
	switch {
	case err != nil || len(prefix) != len(g.tickets.prefix):
		return badTicket
	case prefix != g.tickets.prefix:
		return foreignTicket
	}
	p, why := g.tickets.take(serial, true)
	if p == nil {
		return why
	}
	if p.response.SetStatus(status); cost != "" {
		p.response.AddCost([]string{cost})
	}
	p.check.Finish()
	return nil
}

// Close records the requests that await settling, as if their time had run out. Call it once no question can come.
func (g *Gateway) Close() {
	t := &g.tickets
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.open {
		p.lapse.Stop()
		p.check.Finish()
	}
	clear(t.open)
}
