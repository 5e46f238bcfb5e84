package verify

import (
	"testing"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/quota"
)

func TestOnlyACertainDifferenceLasts(t *testing.T) {
	type round struct{ before, recount, after int64 }
	for name, c := range map[string]struct {
		rounds    []round
		shortfall int64
	}{
		"equal":                                {[]round{{5, 5, 5}}, 0},
		"busy":                                 {[]round{{5, 7, 9}}, 0},
		"busy, with ten always in flight":      {[]round{{15, 5, 16}, {25, 15, 26}}, 0},
		"a slow request ends":                  {[]round{{6, 5, 6}, {6, 5, 6}, {6, 6, 6}}, 0},
		"high, until another request comes":    {[]round{{6, 5, 6}, {7, 5, 7}}, 0},
		"a void lands during the recount":      {[]round{{9, 9, 2}}, 0},
		"low only while the reconciler lags":   {[]round{{3, 5, 3}, {5, 5, 5}}, 0},
		"still and high":                       {[]round{{12, 5, 12}, {12, 5, 12}, {12, 5, 12}}, -7},
		"high, and one slow request has ended": {[]round{{12, 4, 12}, {12, 5, 12}, {12, 5, 12}}, -7},
		"busy and low":                         {[]round{{10, 60, 12}, {20, 70, 30}, {40, 90, 41}}, 40},
	} {
		s := suspect{Standing: quota.Standing{Used: decimal.NewFromInt(c.rounds[0].before)}}
		for _, r := range c.rounds {
			if !s.observe(decimal.NewFromInt(r.before), decimal.NewFromInt(r.recount), decimal.NewFromInt(r.after)) {
				s.shortfall = decimal.Zero
				break
			}
		}
		expect.Equal(t, name, s.shortfall.IntPart(), c.shortfall)
	}
}
