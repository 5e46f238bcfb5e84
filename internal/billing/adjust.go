package billing

import (
	"maps"
	"slices"
)

// adjustments returns a line for each currency in which a closed period's lines, as they are now, differ from what the
// account's closed statements have billed for it.
func adjustments(p Period, now []Line, closed []*record) (lines []Line) {
	var past []Line
	for _, r := range closed {
		past = append(past, r.Lines...)
	}
	billed, owed := Sum(past, func(l Line) bool { return l.Period == p.Name }), Sum(now, nil)
	currencies := slices.AppendSeq(slices.Collect(maps.Keys(billed)), maps.Keys(owed))
	slices.Sort(currencies)
	for _, currency := range slices.Compact(currencies) {
		if difference := owed[currency].Sub(billed[currency]); !difference.IsZero() {
			lines = append(lines, Line{
				Kind: Adjustment, Description: "Adjustment for " + p.Name, Period: p.Name, Start: p.Start, End: p.End,
				Billed: money(billed[currency]), Currency: currency, Amount: money(difference),
				Recomputed: slices.DeleteFunc(slices.Clone(now), func(l Line) bool { return l.Currency != currency }),
			})
		}
	}
	return lines
}
