package billing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

const (
	// writtenWait bounds the wait for the ledger to catch up with the log.
	writtenWait    = 20 * time.Second
	closingVersion = 1
)

// A Closer closes periods. Any number may run at once, in any processes.
//
// Statements close in numbered closings. A closer copies every closing so far into the ledger, computes from there,
// and creates the next number in key-value, which fails if another took it first. So each statement is decided once, with
// every earlier one in sight, and a crash before the copy is mended by whoever comes next.
type Closer struct {
	*Books
	Bus *bus.Bus
	Log zerolog.Logger
}

// Close closes an account's ended period now, and returns its statement. Closing it again returns the same one.
func (c *Closer) Close(ctx context.Context, account, period string) (*Statement, error) {
	if period == "" {
		return nil, refuse(accounts.ErrInvalid, "give the period to close, such as 2026-06")
	}
	if err := CheckPeriod(period); err != nil {
		return nil, err
	}
	v, err := c.settledView(ctx)
	if err != nil {
		return nil, err
	}
	err = c.close(ctx, v, []string{account}, period, func(slots []slot) ([]slot, error) {
		if len(slots) == 0 {
			return nil, noStatement(account, period)
		}
		if end := slots[0].period.End; end.After(v.now) {
			return nil, refuse(accounts.ErrConflict, "period %s has not ended: it can close from %s", period, end.Format(time.RFC3339))
		}
		return slots[:1], nil
	}, func(r *record, s slot) bool { return r.planned || r.billable(s) })
	if err != nil {
		return nil, err
	}
	s, err := c.Statement(ctx, account, period)
	if err == nil && s.Status != Closed {
		return nil, refuse(accounts.ErrConflict, "account %.60q has usage but no plan: register it, then close the period", account)
	}
	return s, err
}

// settledView returns a view in which the ledger has every event that the log held at the view's time.
func (c *Closer) settledView(ctx context.Context) (*view, error) {
	now := c.Now()
	wait, cancel := context.WithTimeout(ctx, writtenWait)
	defer cancel()
	if err := cmp.Or(c.Bus.AwaitLog(wait), c.Bus.AwaitOutside(wait)); err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrBehind, err)
	}
	v, err := c.view(ctx) // After now, so that the terms hold every change dated before it.
	v.now = now
	return v, err
}

// close closes those of the accounts' periods in a month that pick chooses and whose previews accept takes. pick gives
// each account one period at most, since a statement must see the one before it.
func (c *Closer) close(ctx context.Context, v *view, ids []string, month string, pick func([]slot) ([]slot, error), accept func(*record, slot) bool) error {
	store, err := c.Bus.Billing(ctx)
	if err != nil {
		return err
	}
	for {
		closings, err := c.catchUp(ctx, store)
		if err != nil {
			return err
		}
		customers, err := v.customers(ctx, ids, v.bodiesSince(month))
		if err != nil {
			return err
		}
		slots, err := pick(v.slots(customers, month))
		if err != nil {
			return err
		}
		// Another closer may have billed usage that is newer than a fingerprint taken before its closing.
		clear(v.fingerprints)
		records, err := v.draw(ctx, slots)
		if err != nil {
			return err
		}
		var closing []ledger.StoredStatement
		for i, r := range records {
			if r.Status == Closed {
				continue
			}
			if !accept(r, slots[i]) {
				if r.used {
					c.Log.Warn().Str("account", r.Account).Str("period", r.Period).Msg("usage has no plan: register the account to bill it")
				}
				continue
			}
			r.Status, r.ClosedAt = Closed, v.now.UTC().Truncate(time.Second)
			body, err := json.Marshal(r)
			if err != nil {
				return err
			}
			closing = append(closing, ledger.StoredStatement{Account: r.Account, Start: r.Start, End: r.End, FromEvents: r.fromEvents, Body: string(body)})
		}
		if _, err := c.commit(ctx, store, closings, closing); !errors.Is(err, bus.ErrRaced) {
			return err
		}
	}
}

func closingKey(n uint64) string { return fmt.Sprint("closing.", n) }

// commit stores statements as the closings after last, in as many as their size needs, and returns the new last.
func (c *Closer) commit(ctx context.Context, store bus.Billing, last uint64, closing []ledger.StoredStatement) (uint64, error) {
	if len(closing) == 0 {
		return last, nil
	}
	for i := range closing {
		closing[i].StatementPlace = ledger.StatementPlace{Closing: last + 1, Position: uint32(i + 1)}
	}
	text, err := json.Marshal(closing)
	if err != nil {
		return 0, err
	}
	value := append([]byte{closingVersion}, s2.EncodeBetter(nil, text)...)
	if half := len(closing) / 2; len(value) > bus.MaxBillingValue && half > 0 {
		if last, err = c.commit(ctx, store, last, closing[:half]); err != nil {
			return 0, err
		}
		return c.commit(ctx, store, last, closing[half:])
	}
	if _, err := store.Swap(ctx, closingKey(last+1), value, 0); err != nil {
		return 0, err
	}
	c.Log.Info().Int("statements", len(closing)).Uint64("closing", last+1).Msg("closed statements")
	return last + 1, c.Ledger.PutStatements(ctx, closing)
}

// catchUp copies into the ledger the closings that it lacks, and returns the number of the last.
func (c *Closer) catchUp(ctx context.Context, store bus.Billing) (uint64, error) {
	last, err := c.Ledger.Closings(ctx)
	for ; err == nil; last++ {
		value, revision, err := store.Get(ctx, closingKey(last+1))
		if err != nil || revision == 0 {
			return last, err
		}
		closing, err := decodeClosing(value)
		if err != nil {
			return 0, fmt.Errorf("read closing %d: %w", last+1, err)
		}
		if err := c.Ledger.PutStatements(ctx, closing); err != nil {
			return 0, err
		}
	}
	return 0, err
}

func decodeClosing(value []byte) (closing []ledger.StoredStatement, err error) {
	if len(value) == 0 || value[0] != closingVersion {
		return nil, fmt.Errorf("it is not of version %d, which this release reads", closingVersion)
	}
	text, err := s2.Decode(nil, value[1:])
	if err == nil {
		err = json.Unmarshal(text, &closing)
	}
	return closing, err
}
