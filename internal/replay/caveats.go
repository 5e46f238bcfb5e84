package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmeter/weir/internal/charges"
)

// A doubt is a way in which an event says too little. It is a sentence with a place for a name, if it has one.
type doubt string

const (
	unpriced doubt = "Bodies are not stored, so on route %q batches keep their recorded cost, " +
		"and calls of a method that was not listed cost the route's own cu"
	uncounted    doubt = "Limit %q counts by a value that was not recorded, so it was left out"
	otherProxies doubt = "Limit %q counts by the address as it was found under other trusted_proxies"
	planDropped  doubt = "The policy has no plan %q. Its accounts were held to the plan that they are on today, if the policy has that"
	rejected     doubt = "Requests that were turned away with no limit to blame, as for a bad key, were not replayed"
	unpricedCap  doubt = "Spend limit %q is not priced request by request: it refuses what it refused then, unless it is raised, and nothing else"
	partPeriod   doubt = "Where the range holds only part of a billing period, that part is priced as if it were all the period's usage"
	voided       doubt = "Events that were voided later count as they did before the void"
)

type namedDoubt struct {
	doubt
	name string
}

// doubts counts the events that each doubt touches.
type doubts map[namedDoubt]int64

func (d doubts) add(holds bool, kind doubt, name string) {
	if holds {
		d[namedDoubt{kind, name}]++
	}
}

// caveats says what the replay could not know of this policy and this traffic.
func (r *run) caveats(report *Report) []string {
	caveats := append([]string{}, r.routeCaveats()...)
	for _, d := range slices.SortedFunc(maps.Keys(r.doubts), func(a, b namedDoubt) int {
		return cmp.Or(cmp.Compare(a.doubt, b.doubt), cmp.Compare(a.name, b.name))
	}) {
		sentence := string(d.doubt)
		if d.name != "" {
			sentence = fmt.Sprintf(sentence, d.name)
		}
		caveats = append(caveats, fmt.Sprintf("%s (%d in all).", sentence, r.doubts[d]))
	}
	if report.NewlyAdmitted > 0 {
		caveats = append(caveats, fmt.Sprintf("A request that was refused has no ending. Those that are now admitted are taken to end "+
			"at once with 200, at their route's cost and with no Weir-Cost (%d in all).", report.NewlyAdmitted))
	}
	if report.NewlyAdmitted+report.NewlyRefused > 0 {
		caveats = append(caveats, "Clients are taken to send what they sent. A real one that is refused may back off or retry, "+
			"and one that is admitted does not retry.")
	}
	if report.Refused+report.WouldRefuse > 0 {
		caveats = append(caveats, "The replay is one exact edge. Several edges can admit a little more under an async limit, and repay it later.")
	}
	return caveats
}

// routeCaveats names the proposed routes whose requests cannot be picked out of the recorded traffic.
func (r *run) routeCaveats() (caveats []string) {
	recordedUnder := map[*charges.Rules]bool{}
	for key := range r.routes {
		recordedUnder[key.then] = true
	}
	var added, opened, closed []string
	for _, route := range r.rules.Routes {
		var isNew, wasExempt, wasClosed bool
		for then := range recordedUnder {
			old := then.Route(route.Pattern)
			isNew = isNew || old == nil
			wasExempt = wasExempt || old != nil && old.Exempt && !route.Exempt
			wasClosed = wasClosed || old != nil && !old.Public && !old.Exempt && route.Public
		}
		for list, holds := range map[*[]string]bool{&added: isNew, &closed: wasExempt, &opened: wasClosed} {
			if holds {
				*list = append(*list, fmt.Sprintf("%q", route.Pattern))
			}
		}
	}
	note := func(sentence string, patterns []string) {
		const most = 10
		if len(patterns) > most {
			patterns = append(patterns[:most], fmt.Sprint("and ", len(patterns)-most, " more"))
		}
		if len(patterns) > 0 {
			caveats = append(caveats, sentence+": "+strings.Join(patterns, ", ")+".")
		}
	}
	note("Paths are not stored, so a new route gets only the requests of a dropped route that it covers. "+
		"The cost and limits of these may reach more", added)
	note("Requests to an exempt route are not recorded, so these routes' traffic is missing", closed)
	note("Requests with no key were turned away on these routes, and are missing now that they are public", opened)
	return caveats
}
