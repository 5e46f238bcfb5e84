package billing

import (
	"context"
	"slices"
	"time"
)

// Lookback is how long after its start a closed period is still adjusted. It is within the ledger's default retention.
const Lookback = 399 * 24 * time.Hour

// horizon is the earliest start of a period that is still adjusted, or closed by a sweep. A recomputation without the raw
// events could fail, or refund the period.
func (v *view) horizon() time.Time {
	return slices.MaxFunc([]time.Time{v.now.Add(-Lookback), v.unfrozen}, time.Time.Compare)
}

// bodiesSince returns the start of the oldest statement that drawing a period may need.
func (v *view) bodiesSince(period string) time.Time {
	if period != "" && monthOf(period).AddDate(0, 0, -1).Before(v.horizon()) {
		return monthOf(period).AddDate(0, 0, -1)
	}
	return v.horizon()
}

// A draft is an open statement, and the closed periods that may have changed since they were last billed.
type draft struct {
	*record
	// first is the position of its slot among those to price. Those of the periods to check follow it.
	first, checks int
	closed        []*record
}

// draw returns each slot's statement: the stored one, or else a preview.
func (v *view) draw(ctx context.Context, slots []slot) ([]*record, error) {
	records := make([]*record, len(slots))
	var drafts []draft
	var priced []slot
	for i, s := range slots {
		var err error
		if stored := s.closedAt(s.period.Start); stored != nil {
			if records[i], err = decodeRecord(stored.Body); err != nil {
				return nil, err
			}
			continue
		}
		d, changed, err := v.draft(ctx, s)
		if err != nil {
			return nil, err
		}
		d.first, d.checks = len(priced), len(changed)
		records[i], drafts, priced = d.record, append(drafts, d), append(append(priced, s), changed...)
	}
	lines, planned, err := v.price(ctx, priced)
	if err != nil {
		return nil, err
	}
	for _, d := range drafts {
		d.Lines, d.planned = append(d.Lines, lines[d.first]...), planned[d.first]
		if d.used = used(d.Lines); len(d.Lines) > 0 {
			d.Currency = d.Lines[len(d.Lines)-1].Currency
		}
		for i := d.first + 1; i <= d.first+d.checks; i++ {
			d.Lines = append(d.Lines, adjustments(priced[i].period, lines[i], d.closed)...)
		}
		d.total()
	}
	return records, nil
}

func (v *view) draft(ctx context.Context, s slot) (d draft, changed []slot, err error) {
	d.record = &record{
		Version: recordVersion, Settled: map[string]uint64{}, fromEvents: s.followsEvents(),
		Statement: Statement{Account: s.id, Period: s.period.Name, Status: Open, Start: s.period.Start, End: s.period.End, Lines: []Line{}},
	}
	if d.Settled[s.period.Name], err = v.fingerprint(ctx, s); err != nil || !s.adjusts() {
		return d, nil, err
	}
	settled, closing := map[string]uint64{}, map[string]uint64{}
	for _, stored := range s.stored {
		if stored.Start.Before(v.horizon()) {
			continue
		}
		r, err := decodeRecord(stored.Body)
		if err != nil {
			return d, nil, err
		}
		d.closed = append(d.closed, r)
		for name, fingerprint := range r.Settled {
			if stored.Closing > closing[name] {
				settled[name], closing[name] = fingerprint, stored.Closing
			}
		}
	}
	for _, r := range d.closed {
		if !r.Start.Before(s.period.Start) {
			break
		}
		earlier := slot{s.customer, s.calendar.At(r.Start)}
		earlier.period.Name, earlier.period.Start, earlier.period.End = r.Period, r.Start, r.End // New zone rules move nothing.
		if d.Settled[r.Period], err = v.fingerprint(ctx, earlier); err != nil {
			return d, nil, err
		}
		if d.Settled[r.Period] != settled[r.Period] {
			changed = append(changed, earlier)
		}
	}
	if changed == nil {
		d.closed = nil
	}
	return d, changed, nil
}

// fingerprint changes whenever a slot's lines could. It is taken before the quantities that it stands for, and by whole
// months, which all accounts share.
func (v *view) fingerprint(ctx context.Context, s slot) (sum uint64, err error) {
	if s.registered() { // Registering gives unpriced usage a price.
		sum++
	}
	for month := monthAt(s.period.Start); month.Before(s.period.End); month = month.AddDate(0, 1, 0) {
		n, err := v.monthFingerprint(ctx, month)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

func (v *view) monthFingerprint(ctx context.Context, month time.Time) (n uint64, err error) {
	n, known := v.fingerprints[month]
	if !known {
		if n, err = v.ledger.Fingerprint(ctx, month, month.AddDate(0, 1, 0)); err == nil {
			v.fingerprints[month] = n
		}
	}
	return n, err
}

func monthAt(t time.Time) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
}

func used(lines []Line) bool {
	return slices.ContainsFunc(lines, func(l Line) bool { return l.Quantity != "" && l.Quantity != "0" })
}

// billable reports whether a preview is to close by itself. The time before an account was registered is billed only
// where it was used.
func (r *record) billable(s slot) bool {
	if s.registered() {
		return r.used || s.registeredBy(s.period.End)
	}
	return r.planned || slices.ContainsFunc(r.Lines, func(l Line) bool { return l.Kind == Adjustment })
}
