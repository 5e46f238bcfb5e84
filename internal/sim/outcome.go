package sim

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// An Outcome is what a fleet did with some traffic.
type Outcome struct {
	Calls, Refused, Unavailable int
	// Admitted and Reference are the cost that the fleet and one exact limiter admitted.
	Admitted, Reference int64
	// Different counts the verdicts that differ from that limiter's.
	Different int

	admissions []Call // timed as the edge recorded them
}

// Offer sends the calls to the fleet, and lets it settle afterwards.
func (w *World) Offer(limit meter.Limit, calls iter.Seq[Call]) *Outcome {
	o, exact := &Outcome{}, newReference(limit)
	for c := range calls {
		w.RunUntil(c.At)
		o.Calls++
		expected := exact.admits(c)
		if expected {
			o.Reference += c.Cost
		}
		w.Request(c.Edge, []meter.Claim{{Limit: &limit, Counter: subject, Cost: c.Cost}}, func(d meter.Decision) {
			switch d.Verdict {
			case meter.Admitted:
				o.Admitted += c.Cost
				o.admissions = append(o.admissions, Call{d.At, c.Edge, c.Cost})
			case meter.Refused:
				o.Refused++
			default:
				o.Unavailable++
			}
			if (d.Verdict == meter.Admitted) != expected {
				o.Different++
			}
		})
	}
	w.RunFor(time.Second)
	return o
}

// Error returns how far the fleet's total is from the reference's, as a fraction of it.
func (o *Outcome) Error() float64 { return float64(o.Admitted-o.Reference) / float64(o.Reference) }

// Peak returns the most that was admitted in any one window or period of the limit. It does its own arithmetic, so that
// it can catch a fault in the meter's.
func (o *Outcome) Peak(l meter.Limit) (peak int64) {
	slices.SortFunc(o.admissions, func(a, b Call) int { return cmp.Compare(a.At, b.At) })
	together := func(a, b meter.Time) bool { return b.Sub(a) < l.Per }
	switch l.Kind {
	case meter.Fixed:
		together = func(a, b meter.Time) bool { return int64(a)/int64(l.Per) == int64(b)/int64(l.Per) }
	case meter.Day:
		together = func(a, b meter.Time) bool { return a.Std().YearDay() == b.Std().YearDay() }
	}
	var sum int64
	oldest := 0
	for _, c := range o.admissions {
		for sum += c.Cost; !together(o.admissions[oldest].At, c.At); oldest++ {
			sum -= o.admissions[oldest].Cost
		}
		peak = max(peak, sum)
	}
	return peak
}
