// Package stripe hands usage to Stripe as meter events: one for each account, meter and hour, and another whenever late
// events or voids change that hour.
package stripe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/policy"
)

// These are an hour inside Stripe's limits: it takes timestamps up to 35 days back, and remembers an identifier for 24
// hours or more.
const (
	accepted   = (35*24 - 1) * time.Hour
	remembered = 23 * time.Hour
)

// Config is the flags that set pushing up.
type Config struct {
	Key       string            `placeholder:"KEY" help:"Stripe's secret or restricted key. Prefer the variable."`
	Meters    map[string]string `mapsep:"," placeholder:"METER=EVENT_NAME,..." help:"The meters to push, and their event names in Stripe."`
	Customers string            `placeholder:"FILE" help:"A CSV file of account and customer, read at each push. An account whose id is cus_... needs no row."`
	Since     time.Time         `format:"2006-01-02" placeholder:"DATE" help:"Leave out usage before this UTC date, which was billed another way."`
	Every     time.Duration     `placeholder:"DURATION" help:"Push on this schedule, such as 1h (default: only on weir push stripe)."`
	URL       string            `name:"url" placeholder:"URL" help:"A server to call in place of Stripe."`
}

// A SetupError is a fault in the flags, the file of customers or Stripe's meters.
type SetupError struct{ error }

func badSetup(format string, args ...any) error { return SetupError{fmt.Errorf(format, args...)} }

// Check says why nothing can be pushed.
func (c Config) Check() error {
	switch names := slices.Sorted(maps.Values(c.Meters)); {
	case c.Key == "" || len(names) == 0:
		return badSetup("pushing to Stripe needs WEIR_STRIPE_KEY and --stripe-meters, given to `weir up` or ingest")
	case strings.ContainsFunc(c.Key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return badSetup("WEIR_STRIPE_KEY holds a space, a line end or another character that no key has")
	case len(slices.Compact(names)) < len(c.Meters):
		return badSetup("--stripe-meters gives two meters one event name")
	case c.Every != 0 && c.Every < time.Second:
		return badSetup("--stripe-every must be 1s or more")
	}
	if _, err := readCustomers(c.Customers); err != nil {
		return SetupError{err}
	}
	return nil
}

// A Pusher pushes. Several may run at once, in any processes.
type Pusher struct {
	config Config
	books  *billing.Books
	bus    *bus.Bus
	client *client
	turn   chan struct{}
}

// NewPusher makes no call.
func NewPusher(c Config, books *billing.Books, b *bus.Bus) *Pusher {
	return &Pusher{c, books, b, newClient(c.Key, c.URL), make(chan struct{}, 1)}
}

// Push sends whatever Stripe lacks. A dry run only reads, from Weir and from Stripe. When ctx's deadline ends it, the
// report has More and there is no error.
func (p *Pusher) Push(ctx context.Context, dryRun bool) (*PushReport, error) {
	report := &PushReport{DryRun: dryRun, Events: []PushedEvent{}, Findings: []PushFinding{}}
	var err error
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		err = p.push(ctx, report)
	case <-ctx.Done():
		err = ctx.Err()
	}
	// The pacer gives up just before the deadline.
	if deadline, ok := ctx.Deadline(); ok && err != nil && time.Until(deadline) < time.Second {
		report.More, err = true, nil
	}
	return report, err
}

func (p *Pusher) push(ctx context.Context, report *PushReport) error {
	if err := p.config.Check(); err != nil {
		return err
	}
	customers, err := readCustomers(p.config.Customers)
	if err != nil {
		return SetupError{err}
	}
	terms, err := p.books.Terms(ctx)
	if err != nil {
		return err
	}
	store, err := p.bus.Billing(ctx)
	if err != nil {
		return err
	}
	mark, _, err := loadMark(ctx, store)
	if err != nil {
		return err
	}
	theirs, err := p.client.meters(ctx)
	if err != nil {
		return err
	}
	unfrozen, err := p.books.Ledger.Unfrozen(ctx) // Before it, nothing says which usage credits paid for.
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(p.config.Meters))
	for _, name := range names {
		if err := checkMeter(terms, name, p.config.Meters[name], theirs); err != nil {
			return err
		}
	}
	for _, name := range names {
		now := p.books.Now()
		r := &run{
			Pusher: p, store: store, mark: mark, terms: terms, customers: customers, report: report, meter: name, theirs: theirs[p.config.Meters[name]],
			since: max(p.config.Since.Unix(), unfrozen.Unix(), now.Add(-billing.Lookback).Unix()/day*day+day), end: now.Unix()/hour*hour + hour,
		}
		r.edge = max(r.since, now.Add(-accepted).Unix()/day*day)
		if r.since >= r.end {
			break
		}
		if err := r.run(ctx); errors.Is(err, bus.ErrRaced) {
			return errors.New("another process is pushing to Stripe: try again when it is done")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func checkMeter(terms *billing.Terms, name, eventName string, theirs map[string]*sdk.BillingMeter) error {
	ours, m := terms.Latest().Meters[name], theirs[eventName]
	switch {
	case !slices.Contains(terms.Meters(), name):
		return badSetup("--stripe-meters names %q, and the meters are %s", name, strings.Join(terms.Meters(), ", "))
	case ours != nil && ours.Aggregate != policy.Count && ours.Aggregate != policy.Sum:
		return badSetup("meter %q is a %s, whose hours do not add up: only counts and sums can be pushed", name, ours.Aggregate)
	case m == nil:
		return badSetup("there is no active meter in Stripe with the event name %q", eventName)
	case m.DefaultAggregation == nil || m.DefaultAggregation.Formula != "sum" || m.EventTimeWindow != "" || m.CustomerMapping == nil || m.ValueSettings == nil:
		return badSetup("the meter %q in Stripe must sum raw events", eventName)
	}
	return nil
}
