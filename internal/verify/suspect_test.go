package verify

import (
	"testing"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/quota"
)

func TestOnlyACertainDifferenceLasts(t *testing.T) {
	type round struct{ before, recount, after, most int64 }
	for name, c := range map[string]struct {
		rounds    []round
		shortfall int64
	}{
		"equal":                                {[]round{{5, 5, 5, 5}}, 0},
		"busy":                                 {[]round{{5, 7, 9, 7}}, 0},
		"busy, with ten always in flight":      {[]round{{15, 5, 16, 5}, {25, 15, 26, 15}}, 0},
		"a slow request ends":                  {[]round{{6, 5, 6, 5}, {6, 5, 6, 5}, {6, 6, 6, 6}}, 0},
		"a slow request ends unbilled":         {[]round{{6, 5, 6, 5}, {7, 5, 7, 6}}, 0},
		"a void lands during the recount":      {[]round{{9, 9, 2, 9}}, 0},
		"low only while the reconciler lags":   {[]round{{3, 5, 3, 5}, {5, 5, 5, 5}}, 0},
		"still and high":                       {[]round{{12, 5, 12, 9}, {12, 5, 12, 9}, {12, 5, 12, 9}}, -7},
		"high, and one slow request has ended": {[]round{{12, 4, 12, 4}, {12, 5, 12, 5}, {12, 5, 12, 5}}, -7},
		"busy and low":                         {[]round{{10, 60, 12, 60}, {20, 70, 30, 70}, {40, 90, 41, 70}}, 40},
		"busy and high":                        {[]round{{110, 10, 112, 12}, {120, 20, 122, 18}, {190, 90, 191, 18}}, -92},
	} {
		s := suspect{Standing: quota.Standing{Used: decimal.NewFromInt(c.rounds[0].before)}}
		for _, r := range c.rounds {
			count := quota.Count{Left: decimal.NewFromInt(r.recount), Most: decimal.NewFromInt(r.most)}
			if !s.observe(decimal.NewFromInt(r.before), count, decimal.NewFromInt(r.after)) {
				s.shortfall = decimal.Zero
				break
			}
		}
		expect.Equal(t, name, s.shortfall.IntPart(), c.shortfall)
	}
}
