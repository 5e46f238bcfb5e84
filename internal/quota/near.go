package quota

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Near returns the quotas that have reached a share of their limit, the fullest first, and how many there are in all.
// It keeps no more than most.
func (r *Reader) Near(ctx context.Context, now time.Time, share decimal.Decimal, most int) (near []Standing, total int, err error) {
	for standings, err := range r.Quotas(ctx, now) {
		if err != nil {
			return nil, 0, err
		}
		standings = slices.DeleteFunc(standings, func(s Standing) bool { return !s.Reached(share) })
		near, total = append(near, standings...), total+len(standings)
		slices.SortStableFunc(near, func(a, b Standing) int { return cmp.Compare(b.Share, a.Share) })
		near = near[:min(len(near), most)]
	}
	return near, total, nil
}
