package ledger

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Quarter is the span of the finest rollup.
const Quarter = quarterSeconds * time.Second

// The lengths of buckets, in seconds.
const (
	quarterSeconds = 15 * 60
	daySeconds     = 24 * 60 * 60
)

// A level is the length of a bucket.
type level string

// One seal of a day covers all of a rollup's tables of days. Months are sealed only to freeze them.
const (
	quarterLevel level = "quarter"
	dayLevel     level = "day"
	monthLevel   level = "month"
)

// The ledger holds times in [firstTime, lastTime), since buckets start at 32-bit seconds.
var firstTime, lastTime = time.Unix(0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// A seal is a bucket of one rollup, and the fingerprint of the raw rows that lay in it at some moment: the sum of the
// hashes of their identities and voids. Any row that lands changes the fingerprint, in the same atomic step.
type seal struct {
	rollup      string
	level       level
	start       uint32
	fingerprint uint64
}

// A bucket is a UTC quarter hour, day or month that holds events.
type bucket struct {
	seal
	rows uint64
	// clean says that the seal is stored, so the rollup holds every event that the bucket had when it was read.
	clean bool
	// frozen says that its raw events have expired. A frozen bucket is clean, but for a month that expired before its
	// meter was defined.
	frozen bool
	// quarters are a day's.
	quarters []bucket
}

func (b bucket) begin() time.Time { return time.Unix(int64(b.start), 0).UTC() }

func (b bucket) end() time.Time {
	switch b.level {
	case monthLevel:
		return b.begin().AddDate(0, 1, 0)
	case dayLevel:
		return b.begin().Add(daySeconds * time.Second)
	}
	return b.begin().Add(quarterSeconds * time.Second)
}

func (b bucket) overlaps(from, to time.Time) bool { return b.end().After(from) && b.begin().Before(to) }

func monthOf(start uint32) uint32 {
	t := time.Unix(int64(start), 0).UTC()
	return seconds(time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC))
}

// days returns a rollup's present state in the whole UTC days that touch [from, to], in order. After them come the
// months in that range that the rollup can never cover.
func (l *Ledger) days(ctx context.Context, r *rollup, from, to time.Time) ([]bucket, error) {
	var (
		row          bucket
		start        time.Time
		kind         string
		sealed       = map[seal]bool{}
		quarters     = map[uint32]bucket{}
		expired, has = map[uint32]bool{}, map[uint32]bool{}
	)
	bounds := params{}.with(map[string]any{"from": seconds(from) / daySeconds * daySeconds, "to": (seconds(to)/daySeconds + 1) * daySeconds})
	err := l.each(ctx, render("buckets.sql", r), bounds, []any{&row.rollup, &kind, &start, &row.fingerprint, &row.rows}, func() error {
		switch row.level, row.start = level(kind), seconds(start); row.level {
		case "":
			row.rollup, row.level = r.Name, quarterLevel
			quarters[row.start] = row
		case monthLevel:
			expired[row.start] = expired[row.start] || row.rollup == r.Raw.Rollup
			has[row.start] = has[row.start] || row.rollup == r.Name
		default:
			sealed[row.seal] = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	if len(expired) > 0 { // There the seals are all that is left to say which buckets had events.
		maps.DeleteFunc(quarters, func(start uint32, _ bucket) bool { return expired[monthOf(start)] })
		for s := range sealed {
			if month := monthOf(s.start); s.level == quarterLevel && expired[month] && has[month] {
				quarters[s.start] = bucket{seal: s, frozen: true}
			}
		}
	}
	days := intoDays(quarters, sealed)
	for _, month := range slices.Sorted(maps.Keys(expired)) {
		b := bucket{seal: seal{rollup: r.Name, level: monthLevel, start: month}, frozen: true}
		if expired[month] && !has[month] && b.overlaps(from, to) {
			days = append(days, b)
		}
	}
	return days, nil
}

func intoDays(quarters map[uint32]bucket, sealed map[seal]bool) (days []bucket) {
	for _, start := range slices.Sorted(maps.Keys(quarters)) {
		quarter := quarters[start]
		if midnight := start - start%daySeconds; len(days) == 0 || days[len(days)-1].start != midnight {
			days = append(days, bucket{seal: seal{rollup: quarter.rollup, level: dayLevel, start: midnight}, frozen: quarter.frozen})
		}
		day := &days[len(days)-1]
		quarter.clean = sealed[quarter.seal]
		day.quarters = append(day.quarters, quarter)
		day.fingerprint += quarter.fingerprint
		day.rows += quarter.rows
	}
	for i := range days {
		days[i].clean = days[i].frozen || sealed[days[i].seal]
	}
	return days
}

// liveDays returns the days of a rollup, up to a time, whose raw events have not expired.
func (l *Ledger) liveDays(ctx context.Context, r *rollup, to time.Time) ([]bucket, error) {
	days, err := l.days(ctx, r, firstTime, to)
	return slices.DeleteFunc(days, func(b bucket) bool { return b.frozen }), err
}

// Fingerprint returns a number that changes whenever usage in [from, to) does, through a late event or a void. It reads
// no events. Take it before the queries whose answers it is to stand for. It can also change when no answer has.
func (l *Ledger) Fingerprint(ctx context.Context, from, to time.Time) (uint64, error) {
	var sum uint64
	for _, r := range rollups(nil) {
		days, err := l.days(ctx, r, from, to)
		if err != nil {
			return 0, err
		}
		for _, day := range days {
			for _, quarter := range day.quarters {
				if quarter.overlaps(from, to) {
					sum += quarter.fingerprint
				}
			}
		}
	}
	return sum, nil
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
