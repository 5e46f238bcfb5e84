package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/weirmeter/weir/pkg/events"
)

// MaxFound bounds one page of a search.
const MaxFound = 1000

// A Search asks for the requests of [From, To) that have every value given.
type Search struct {
	From, To            time.Time
	RequestID           uint64
	Account, Key, Route string
	Status              uint16
	// Limit names the limit that refused, or a shadow limit that would have.
	Limit    string
	Outcomes []events.Outcome
	// After is the cursor that the page before gave, and Size the most requests to return, from 1 to MaxFound.
	After string
	Size  int
}

const cursorFormat = "%x-%x-%x-%x"

// Search returns a page of requests, newest first, and the cursor of the next page if there is one. A search that is
// wrong or too large fails with a *QueryError.
func (l *Ledger) Search(ctx context.Context, s Search) (found []Event, next string, err error) {
	if !s.From.Before(s.To) {
		return nil, "", badQuery("from must be before to")
	}
	if s.Size < 1 || s.Size > MaxFound {
		return nil, "", badQuery("a page holds from 1 to %d requests", MaxFound)
	}
	end := place{time: clamp(s.To).UnixNano()}
	if s.After != "" {
		var after place
		if _, err := fmt.Sscanf(s.After, cursorFormat, &after.time, &after.boot, &after.batch, &after.position); err != nil || after.time < 0 {
			return nil, "", badQuery("after is not the next of an earlier page")
		}
		if after.time < end.time {
			end = after
		}
	}
	outcomes := []uint16{}
	for _, o := range s.Outcomes {
		outcomes = append(outcomes, uint16(o))
	}
	params := append(end.params(),
		clickhouse.Named("first", quarterOf(s.From)), clickhouse.Named("last", quarterOf(time.Unix(0, end.time))),
		clickhouse.Named("from", clamp(s.From).UnixNano()), clickhouse.Named("request_id", s.RequestID),
		clickhouse.Named("account", []string{s.Account}), clickhouse.Named("key", []string{s.Key}),
		clickhouse.Named("route", []string{s.Route}), clickhouse.Named("limit_name", []string{s.Limit}),
		clickhouse.Named("status", s.Status), clickhouse.Named("outcomes", outcomes), clickhouse.Named("limit", s.Size+1))
	err = l.readEvents(ctx, render("search.sql", s), params, func(e *Event) error {
		found = append(found, *e)
		return nil
	})
	if err != nil || len(found) <= s.Size {
		return found, "", err
	}
	last := found[s.Size-1].place
	return found[:s.Size], fmt.Sprintf(cursorFormat, last.time, last.boot, last.batch, last.position), nil
}
