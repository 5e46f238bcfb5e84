// Package verify compares rollups and live counters with raw events, and derives them again, while traffic flows.
package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

// syncTimeout bounds the wait for the registry.
const syncTimeout = 5 * time.Minute

// A Checker works on one Weir, whose writer, intake and reconciler are running.
type Checker struct {
	Ledger *ledger.Ledger
	Bus    *bus.Bus
	Mirror *accounts.Mirror
	// Wait is how long a request may be in flight. A counter is too high only if it still seems so after that long.
	Wait time.Duration
	// Progress may be nil. An error from it ends the work.
	Progress func(Stage) error
}

// A Stage says what is being done and, if Total is not 0, how far that has come.
type Stage struct {
	Name  string `json:"name"`
	Done  uint64 `json:"done,omitempty"`
	Total uint64 `json:"total,omitempty"`
}

// Findings are the result of a verification.
type Findings struct {
	Rollups []string `json:"rollups,omitempty" doc:"The rows that differ from the raw events: up to 1,000 for each table and meter."`
	Counters
	Mended        []CounterDifference      `json:"mended,omitempty" doc:"The counters that a rebuild set to the ledger."`
	SetAside      []ledger.SetAsideMessage `json:"set_aside,omitempty" doc:"The latest messages that could not be read."`
	SetAsideTotal uint64                   `json:"set_aside_total"`
}

// Verify changes nothing.
func (c Checker) Verify(ctx context.Context) (f Findings, err error) {
	if err := c.begin(ctx, "Comparing rollups"); err != nil {
		return f, err
	}
	rows, err := c.Ledger.Verify(ctx, ledger.MetersOf(c.Mirror.Policy()))
	if err != nil {
		return f, err
	}
	for _, d := range rows {
		f.Rollups = append(f.Rollups, d.String())
	}
	if f.Counters, err = c.compareCounters(ctx); err != nil {
		return f, err
	}
	f.SetAside, f.SetAsideTotal, err = c.Ledger.SetAsideMessages(ctx)
	return f, err
}

// Rebuild derives rollups and counters from raw events again, and then verifies them.
func (c Checker) Rebuild(ctx context.Context) (f Findings, err error) {
	if err := c.begin(ctx, "Rebuilding rollups"); err != nil {
		return f, err
	}
	if err := c.Ledger.Rebuild(ctx, ledger.MetersOf(c.Mirror.Policy())); err != nil {
		return f, err
	}
	mended, err := c.MendCounters(ctx)
	if err != nil {
		return f, err
	}
	f, err = c.Verify(ctx)
	f.Mended = mended
	return f, err
}

// begin starts a stage, with every change of the registry in sight.
func (c Checker) begin(ctx context.Context, stage string) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := c.Mirror.Sync(ctx); err != nil {
		return fmt.Errorf("load accounts and the policy: %w", err)
	}
	return c.report(Stage{Name: stage})
}

func (c Checker) report(s Stage) error {
	if c.Progress == nil {
		return nil
	}
	return c.Progress(s)
}
