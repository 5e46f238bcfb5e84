package queryapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// rejections say what each status of an edge's own stands for.
var rejections = map[int]string{
	http.StatusBadRequest:            "its path, headers or body were malformed, or could be read in more than one way",
	http.StatusUnauthorized:          "its API key was missing, unknown or revoked",
	http.StatusRequestTimeout:        "its body did not arrive in time",
	http.StatusRequestEntityTooLarge: "its body was too large, or its batch cost more than a whole limit",
	http.StatusUnsupportedMediaType:  "its body was in an encoding that Weir does not read",
	http.StatusInternalServerError:   "the application named a caller with no valid account and plan",
	http.StatusServiceUnavailable:    "the edge could not verify its key or check a limit, as in an outage",
}

// explain says what happened to a request, under the rules in force then. The rules and the account may be nil.
func explain(e *ledger.Event, rules *charges.Rules, account *accounts.Account) string {
	var why string
	switch cause, known := rejections[int(e.Status)]; {
	case e.Outcome == events.Refused:
		why = explainRefusal(&e.Event, rules, account)
	case e.Outcome == events.Rejected && known:
		why = fmt.Sprintf("Turned away with %d: %s. No limit was charged.", e.Status, cause)
	case e.Outcome == events.Rejected:
		why = fmt.Sprintf("Turned away with %d before any limit was charged.", e.Status)
	case e.Outcome == events.Continued:
		why = fmt.Sprintf("A further %d CU for an upgraded connection that was recorded earlier.", e.CU)
	case e.Billed:
		why = fmt.Sprintf("Admitted, and billed %d CU.", e.CU)
	default:
		why = "Admitted, and not billed."
	}
	if e.Outcome == events.Admitted && e.Status == http.StatusTooManyRequests {
		why += " The 429 was the upstream's own."
	}
	for _, name := range e.Shadow {
		why += fmt.Sprintf(" The shadow limit %q would have refused it.", name)
	}
	if e.Voided {
		why += " It was voided later."
	}
	return why
}

func explainRefusal(e *events.Event, rules *charges.Rules, account *accounts.Account) string {
	var limits []*policy.Limit
	if rules != nil { // An oddly spelt path can meet the limits of other routes than its own.
		limits = append(rules.AppendLimits(nil, e.Route, e.Plan), rules.RouteLimits...)
	}
	i := slices.IndexFunc(limits, func(l *policy.Limit) bool { return l.Name == e.Limit })
	if i < 0 {
		return fmt.Sprintf("Refused by the limit %q.", e.Limit)
	}
	var overrides map[string]int64
	var calendar *meter.Calendar
	zone := time.UTC
	if account != nil {
		overrides, calendar, zone = account.TermsAt(time.Unix(0, e.Time)).Overrides, account.Calendar, account.Zone
	}
	l := limits[i]
	rule := rules.Rule(l, overrides)
	why := fmt.Sprintf("Refused by the limit %q, which allows %s", l.Name, allowance(l, rule))
	if rule != &l.Rule {
		why += " (this account's override)"
	}
	switch {
	case rule.Lockout > 0:
		why += fmt.Sprintf(", and then locks out for %s.", rule.Lockout)
	case l.Unit == policy.CU:
		why += fmt.Sprintf(". The request needed %d, and less was left.", l.Amount(policy.Cost{CU: e.Reserved, Throughput: e.Throughput}))
	default:
		why += ". None was left."
	}
	if rule.Kind.IsQuota() {
		why += " The period's end is " + calendar.Period(rule.Kind, meter.Time(e.Time)).End.Std().In(zone).Format(time.RFC3339) + "."
	}
	return why
}

// allowance gives "50 requests per day for each key".
func allowance(l *policy.Limit, rule *meter.Limit) string {
	what := l.Counts()
	switch {
	case rule.Deferred:
		what = "counted attempts"
	case l.Unit == policy.CU:
		what = "CU"
	case l.Unit == policy.Concurrent:
		what = "requests"
	}
	if rule.Max == 1 && l.Unit != policy.Metered {
		what = strings.TrimSuffix(what, "s")
	}
	text := fmt.Sprint(l.Quantity(rule.Max), " ", what, " per ", l.Per())
	if l.Unit == policy.Concurrent {
		text = fmt.Sprint(rule.Max, " ", what, " at once")
	}
	if rule.Capacity() != rule.Max {
		text += fmt.Sprint(", in bursts of ", l.Quantity(rule.Capacity()), ",")
	}
	if l.CountsBy(policy.Global) {
		return text + " for all callers together"
	}
	return text + " for each " + strings.Join(l.Subject(), " and ")
}
