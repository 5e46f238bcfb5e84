package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// The lengths of buckets, in seconds.
const (
	quarterSeconds = 15 * 60
	daySeconds     = 24 * 60 * 60
)

// The names under which rollups are sealed. One seal covers both of a day's tables.
const (
	quarterRollup = "quarters"
	dayRollup     = "days"
)

// The ledger holds times in [firstTime, lastTime), since buckets start at 32-bit seconds.
var firstTime, lastTime = time.Unix(0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// A seal is a bucket of one rollup, and the fingerprint of the raw rows that lay in it at some moment: the sum of the
// hashes of their identities. Any row that lands changes the fingerprint, in the same atomic step.
type seal struct {
	rollup      string
	start       uint32
	fingerprint uint64
}

// A bucket is a UTC quarter hour or day that holds events.
type bucket struct {
	seal
	rows uint64
	// clean says that the seal is stored, so the rollup holds every event that the bucket had when it was read.
	clean bool
	// quarters are a day's.
	quarters []bucket
}

func (b bucket) end() time.Time {
	if b.rollup == dayRollup {
		return time.Unix(int64(b.start)+daySeconds, 0)
	}
	return time.Unix(int64(b.start)+quarterSeconds, 0)
}

// days returns the present state of the whole UTC days that touch [from, to], in order.
func (l *Ledger) days(ctx context.Context, from, to time.Time) ([]bucket, error) {
	rows, err := l.conn.Query(ctx, render("buckets.sql", nil),
		clickhouse.Named("from", seconds(from)/daySeconds*daySeconds),
		clickhouse.Named("to", (seconds(to)/daySeconds+1)*daySeconds))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	sealed := map[seal]bool{}
	quarters := map[uint32]bucket{}
	for rows.Next() {
		var b bucket
		var start time.Time
		if err := rows.Scan(&b.rollup, &start, &b.fingerprint, &b.rows); err != nil {
			return nil, err
		}
		if b.start = seconds(start); b.rollup != "" {
			sealed[b.seal] = true
		} else {
			b.rollup = quarterRollup
			quarters[b.start] = b
		}
	}

	var days []bucket
	for _, start := range slices.Sorted(maps.Keys(quarters)) {
		if midnight := start - start%daySeconds; len(days) == 0 || days[len(days)-1].start != midnight {
			days = append(days, bucket{seal: seal{rollup: dayRollup, start: midnight}})
		}
		day, quarter := &days[len(days)-1], quarters[start]
		quarter.clean = sealed[quarter.seal]
		day.quarters = append(day.quarters, quarter)
		day.fingerprint += quarter.fingerprint
		day.rows += quarter.rows
	}
	for i := range days {
		days[i].clean = sealed[days[i].seal]
	}
	return days, rows.Err()
}

// Fingerprint returns a number that changes whenever usage in [from, to) does, through a late event or a void. It reads
// no events. Take it before the queries whose answers it is to stand for. It can also change when no answer has.
func (l *Ledger) Fingerprint(ctx context.Context, from, to time.Time) (uint64, error) {
	days, err := l.days(ctx, from, to)
	var sum uint64
	for _, day := range days {
		for _, quarter := range day.quarters {
			if quarter.end().After(from) && int64(quarter.start) < clamp(to).Add(time.Second-1).Unix() {
				sum += quarter.fingerprint
			}
		}
	}
	return sum, err
}

// clamp returns the time nearest to t that the ledger can hold.
func clamp(t time.Time) time.Time {
	switch {
	case t.Before(firstTime):
		return firstTime
	case t.After(lastTime):
		return lastTime
	}
	return t
}

func seconds(t time.Time) uint32 { return uint32(clamp(t).Unix()) }
