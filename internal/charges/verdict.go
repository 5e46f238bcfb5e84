package charges

import (
	"net/http"

	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// NeverFits reports whether no wait would make room for a batch that makes this claim.
func NeverFits(cl *meter.Claim) bool {
	most := cl.Limit.Capacity()
	return cl.Cost > most && most > 0 && !cl.Limit.Shadow
}

// RefusalStatus returns the status of a request that l refuses: no wait brings credits back.
func RefusalStatus(l *policy.Limit) int {
	if l.Rule.Kind == meter.Lifetime {
		return http.StatusPaymentRequired
	}
	return http.StatusTooManyRequests
}

// Review reads decided claims, which are on those limits. It returns the refusing claim with the longest wait, or 0 if
// none refused, and appends the names of the shadow limits that would have refused.
func Review(claims []meter.Claim, limits []*policy.Limit, shadow []string) (refusing int, _ []string) {
	var latest meter.Time
	for i := range claims {
		switch cl := &claims[i]; {
		case !cl.Refused:
		case cl.Limit.Shadow:
			shadow = append(shadow, limits[i].Name)
		case cl.Reset > latest:
			refusing, latest = i, cl.Reset
		}
	}
	return refusing, shadow
}
