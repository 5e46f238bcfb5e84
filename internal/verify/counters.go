package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	// leastRounds is how often any difference must be seen. firstPause doubles from round to round.
	leastRounds = 3
	firstPause  = 250 * time.Millisecond
	// catchUpTimeout bounds the wait for the ledger to take in what the streams hold, and for a reconciler.
	catchUpTimeout = 2 * time.Minute
	holdersAtOnce  = 1024
)

// Counters is the comparison of live quota and credit counters with the ledger.
type Counters struct {
	Differences []CounterDifference `json:"counters,omitempty"`
	Compared    int                 `json:"counters_compared"`
	Busy        int                 `json:"counters_busy" doc:"In use and ahead of the ledger, as requests in flight leave a counter. They are not too low, nor too high by more than some seconds of their use."`
	Expired     int                 `json:"counters_expired" doc:"Not compared, since their first events are past retention."`
}

// A CounterDifference is a counter that is not what its events leave.
type CounterDifference struct {
	Account  string `json:"account"`
	Key      string `json:"key,omitempty"`
	Limit    string `json:"limit"`
	Live     string `json:"live"`
	Ledger   string `json:"ledger"`
	Expected string `json:"expected,omitempty" doc:"What gives such a difference with no fault."`

	standing quota.Standing
	// shortfall is what the counter certainly lacks. It is negative for one that is too high.
	shortfall decimal.Decimal
}

type term struct {
	counter meter.CounterID
	end     meter.Time
}

func termOf(s quota.Standing) term { return term{s.Counter(), s.Period.End} }

func (c Checker) compareCounters(ctx context.Context) (result Counters, err error) {
	if err := c.begin(ctx, "Comparing counters"); err != nil {
		return result, err
	}
	reader, all := quota.NewReader(c.Mirror, c.Bus), c.Mirror.Accounts()
	live, err := c.readLive(ctx, reader, all)
	if err != nil {
		return result, err
	}
	var suspects []*suspect
	for _, s := range live {
		suspects = append(suspects, &suspect{Standing: s})
	}
	for round, began := 1, time.Now(); len(suspects) > 0; round++ {
		waited := time.Since(began) >= c.Wait
		if suspects, err = c.round(ctx, reader, suspects, &result); err != nil {
			return result, err
		}
		high := slices.ContainsFunc(suspects, func(s *suspect) bool { return s.shortfall.IsNegative() })
		if len(suspects) == 0 || round >= leastRounds && (waited || !high) {
			break
		}
		pause := firstPause << min(round-1, 10)
		if high {
			pause = min(pause, max(c.Wait-time.Since(began), firstPause))
		}
		if err := c.report(Stage{Name: "Waiting for requests in flight"}); err != nil {
			return result, err
		}
		if err := sleep(ctx, pause); err != nil {
			return result, err
		}
	}
	result.Compared = len(live) - result.Expired
	for _, s := range suspects {
		result.Differences = append(result.Differences, CounterDifference{
			s.Account, s.Key, s.Limit.Name, s.recount.Sub(s.shortfall).String(), s.recount.String(), c.expected(s), s.Standing, s.shortfall,
		})
	}
	slices.SortFunc(result.Differences, func(a, b CounterDifference) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Limit, b.Limit), cmp.Compare(a.Key, b.Key))
	})
	return result, nil
}

// round returns those that are still suspect.
func (c Checker) round(ctx context.Context, reader *quota.Reader, suspects []*suspect, result *Counters) ([]*suspect, error) {
	var owners []*accounts.Account
	seen := map[string]bool{}
	for _, s := range suspects {
		if !seen[s.Account] {
			owners, seen[s.Account] = append(owners, c.Mirror.Account(s.Account)), true
		}
	}
	before, err := c.readLive(ctx, reader, owners)
	if err != nil {
		return nil, err
	}
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	recounts, err := c.recount(ctx, reader, suspects)
	if err != nil {
		return nil, err
	}
	if err := c.catchUp(ctx); err != nil { // An outside event is charged after it is stored.
		return nil, err
	}
	after, err := c.readLive(ctx, reader, owners)
	return slices.DeleteFunc(suspects, func(s *suspect) bool {
		t := termOf(s.Standing)
		recount, recounted := recounts[t]
		switch {
		case !before[t].Counted || !after[t].Counted: // Its period or its limit has ended.
		case !recounted:
			result.Expired++
		case s.observe(before[t].Used, recount, after[t].Used):
			return false
		case !recount.Left.Equal(after[t].Used):
			result.Busy++
		}
		return true
	}), err
}

// awaitReconciler waits out a change of reconciler.
func awaitReconciler[T any](ctx context.Context, ask func() (T, error)) (T, error) {
	for end := time.Now().Add(catchUpTimeout); ; {
		if answer, err := ask(); !errors.Is(err, bus.ErrNoReconciler) || time.Now().After(end) || sleep(ctx, firstPause) != nil {
			return answer, err
		}
	}
}

func (c Checker) readLive(ctx context.Context, reader *quota.Reader, owners []*accounts.Account) (map[term]quota.Standing, error) {
	live, keys := map[term]quota.Standing{}, c.Mirror.ActiveKeys("", time.Now())
	for some := range slices.Chunk(owners, holdersAtOnce) {
		holders := make([]quota.Holder, len(some))
		for i, a := range some {
			holders[i] = quota.Holder{Account: a, Keys: keys[a.ID]}
		}
		standings, err := awaitReconciler(ctx, func() ([]quota.Standing, error) { return reader.Allowances(ctx, holders, time.Now()) })
		if err != nil {
			return nil, err
		}
		for _, s := range standings {
			if s.Counted && s.Limit.Unit != policy.Spend { // That follows the statement, and not events.
				live[termOf(s)] = s
			}
		}
	}
	return live, nil
}

func (c Checker) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if err := cmp.Or(c.Bus.AwaitOutside(ctx), c.Bus.AwaitLog(ctx)); err != nil {
		return fmt.Errorf("the ledger is too far behind the log to compare counters: %w", err)
	}
	return nil
}

// recount leaves out the counters whose first events have expired.
func (c Checker) recount(ctx context.Context, reader *quota.Reader, suspects []*suspect) (map[term]quota.Count, error) {
	standings := make([]quota.Standing, len(suspects))
	for i, s := range suspects {
		standings[i] = s.Standing
	}
	unfrozen, err := c.Ledger.Unfrozen(ctx)
	if err != nil {
		return nil, err
	}
	standings = slices.DeleteFunc(standings, func(s quota.Standing) bool { return s.Period.Start < meter.TimeOf(unfrozen) })
	counts, err := reader.Recount(ctx, c.Ledger, standings, func(done, total uint64) error {
		return c.report(Stage{"Recounting events", done, total})
	})
	recounts := make(map[term]quota.Count, len(counts))
	for i, count := range counts {
		recounts[termOf(standings[i])] = count
	}
	return recounts, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
