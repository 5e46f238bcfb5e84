package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/webhook"
)

const (
	cursorKey        = "webhooks.statements"
	cursorVersion    = 1
	statementsAtOnce = 500
)

// A cursor is the last closed statement that has its webhook.
type cursor struct {
	Version int                   `json:"version"`
	Place   ledger.StatementPlace `json:"place"`
	// Since leaves out the statements that had closed long before webhooks were first turned on.
	Since time.Time `json:"since"`
}

type statementData struct {
	Account  string            `json:"account"`
	Period   string            `json:"period"`
	Start    time.Time         `json:"start"`
	End      time.Time         `json:"end"`
	Currency string            `json:"currency"`
	Total    string            `json:"total"`
	Others   map[string]string `json:"other_totals,omitempty"`
}

// statements queues the webhooks of closed statements before it moves the cursor past them.
func (w *watcher) statements(ctx context.Context) error {
	books, err := w.Books(ctx)
	if err != nil {
		return err
	}
	store, err := w.Bus.Billing(ctx)
	if err != nil {
		return err
	}
	value, revision, err := store.Get(ctx, cursorKey)
	if err != nil {
		return err
	}
	at := cursor{Version: cursorVersion, Since: time.Now().Add(-lookBack)}
	if revision != 0 && (json.Unmarshal(value, &at) != nil || at.Version != cursorVersion) {
		return fmt.Errorf("the cursor of statements is not of version %d, which this release reads", cursorVersion)
	}
	for {
		closed, err := books.ClosedAfter(ctx, at.Place, statementsAtOnce)
		if err != nil || len(closed) == 0 && revision != 0 {
			return err
		}
		for _, s := range closed {
			if at.Place = s.Place; s.ClosedAt.Before(at.Since) {
				continue
			}
			err := w.queue(ctx, webhook.Event{
				Type: "statement.closed", Identity: []any{s.Account, s.Period},
				Data: statementData{s.Account, s.Period, s.Start, s.End, s.Currency, s.Total, s.Others},
			})
			if err != nil {
				return err
			}
		}
		if value, err = json.Marshal(at); err == nil {
			revision, err = store.Swap(ctx, cursorKey, value, revision)
		}
		if errors.Is(err, bus.ErrRaced) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
