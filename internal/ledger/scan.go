package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// scanPage is how many events one query of a scan reads. Between pages a scan holds nothing that others wait for.
const scanPage = 100_000

// A Scan asks for the raw events of [From, To).
type Scan struct {
	From, To time.Time
	// Account, if not empty, leaves out every other account.
	Account string
	// Progress, if set, is called before each page with how many events are done, of about how many. An error ends the scan.
	Progress func(done, total uint64) error

	page uint64 // in place of scanPage
}

// A stretch is a run of quarter hours, and how many rows they hold.
type stretch struct {
	first, last uint32
	rows        uint64
}

// Scan calls each with every event in order of time, once, in memory that does not grow with the range. The event is
// valid only during the call, which must not block. An error from each ends the scan, and is returned.
// A range with expired events fails with a *QueryError.
func (l *Ledger) Scan(ctx context.Context, s Scan, each func(*Event) error) error {
	s.page = cmp.Or(s.page, scanPage)
	stretches, total, err := l.stretches(ctx, s)
	if err != nil {
		return err
	}
	statement, next, done := render("scan.sql", s), place{time: clamp(s.From).UnixNano()}, uint64(0)
	for _, part := range stretches {
		for read := s.page; read == s.page; {
			if s.Progress != nil {
				if err := s.Progress(min(done, total), total); err != nil {
					return err
				}
			}
			read = 0
			params := append(next.params(),
				clickhouse.Named("first", max(part.first, quarterOf(time.Unix(0, next.time)))), clickhouse.Named("last", part.last),
				clickhouse.Named("to", clamp(s.To).UnixNano()), clickhouse.Named("accounts", []string{s.Account}), clickhouse.Named("limit", s.page))
			err := l.readEvents(ctx, statement, params, func(e *Event) error {
				read, done, next = read+1, done+1, e.place
				next.position++
				return each(e)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func quarterOf(t time.Time) uint32 { return seconds(clamp(t).Truncate(Quarter)) }

// stretches divides the range into parts of a page at most, but for a quarter hour that holds more.
func (l *Ledger) stretches(ctx context.Context, s Scan) (all []stretch, total uint64, err error) {
	var quarter uint32
	var count uint64
	span := []any{clickhouse.Named("first", quarterOf(s.From)), clickhouse.Named("last", quarterOf(s.To))}
	err = l.answer(ctx, func(ctx context.Context) error {
		days, err := l.days(ctx, requestRollup, s.From, s.To)
		if err != nil {
			return err
		}
		for _, day := range slices.Backward(days) {
			if day.frozen && day.overlaps(s.From, s.To) {
				return badQuery("the raw events from %s are needed, and those before %s have expired: start later",
					s.From.UTC().Format(time.RFC3339), day.end().Format(time.RFC3339))
			}
		}
		return l.each(ctx, render("scan_quarters.sql", nil), span, []any{&quarter, &count}, func() error {
			if len(all) == 0 || all[len(all)-1].rows+count >= s.page {
				all = append(all, stretch{first: quarter})
			}
			part := &all[len(all)-1]
			part.last, part.rows, total = quarter, part.rows+count, total+count
			return nil
		})
	})
	return all, total, err
}
