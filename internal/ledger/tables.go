package ledger

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// A rawTable holds events, with repeats, and its View holds them without.
type rawTable struct {
	Table, View string
	// Rollup names the table's own rollup, which is kept under any policy. Where that is frozen the events have expired.
	Rollup string
}

var (
	rawRequests = rawTable{Table: "event_rows", View: "events", Rollup: "requests"}
	rawOutside  = rawTable{Table: "outside_rows", View: "outside_events", Rollup: "types"}
)

// A rollup is a summary of one raw table, by quarter hour and by day. Its strings, but for label, are SQL or safe in it.
type rollup struct {
	// Name is in its seals and, in tables that rollups share, in its rows. Scope picks those rows.
	Name, Scope string
	// label is what a person calls it.
	label string
	Raw   rawTable
	// Facts selects the raw events, and needs params.
	Facts  string
	params params

	Quarters table
	// days has the finest table first.
	days []table
}

// A table is one level of a rollup. A row is identified by its start and Keys.
type table struct {
	Rollup   *rollup
	Name     string
	Daily    bool
	Keys     []string
	Measures []measure
}

// A measure is a column of a rollup, and how many facts become one value of it.
type measure struct{ Name, Fold string }

// Bucket returns the SQL for the start of the row that a fact belongs to.
func (t table) Bucket() string {
	if t.Daily {
		return "toStartOfDay(start)"
	}
	return "start"
}

func (r *rollup) tables() []table { return append([]table{r.Quarters}, r.days...) }

func summed(name string) measure { return measure{name, "sum(" + name + ")"} }

var requestRollup = func() *rollup {
	r := &rollup{Name: rawRequests.Rollup, Scope: "true", label: Requests, Raw: rawRequests, Facts: render("request facts", nil)}
	keys := []string{"account", "key", "plan", "route", "method", "call", "status", "limit_name", "shadow"}
	measures := []measure{summed("requests"), summed("refused"), summed("cu"), summed("events")}
	r.Quarters = table{r, "usage_quarters", false, keys, measures}
	r.days = []table{{r, "usage_days", true, keys, measures}, {r, "account_days", true, []string{"account", "plan"}, measures}}
	return r
}()

// typeRollup counts outside events by type, whether or not a meter reads them.
var typeRollup = meterFacts{Name: rawOutside.Rollup, Groups: []string{"type"}}.rollup(OutsideEvents, rawOutside, policy.Count, nil)

// meterFacts are the values of the template of that name.
type meterFacts struct {
	Name, View         string
	Conditions, Groups []string
	// Number is the field that is read as a number, if it matches Pattern. Member is the field of a unique meter.
	Number, Pattern, Member string
	Latest                  bool
}

// folds reduce the amounts of standing events.
var folds = map[policy.Aggregate]string{
	policy.Count:  "sumIf(amount, events > 0)",
	policy.Sum:    "sumIf(amount, events > 0)",
	policy.Max:    "maxIf(amount, events > 0)",
	policy.Latest: "argMaxIf(amount, (turn, amount), events > 0)",
	policy.Unique: "maxIf(amount, events > 0)",
}

func (f meterFacts) rollup(label string, raw rawTable, aggregate policy.Aggregate, p params) *rollup {
	f.View = raw.View
	r := &rollup{Name: f.Name, Scope: "meter = '" + f.Name + "'", label: label, Raw: raw, Facts: render("meter facts", f), params: p}
	keys := []string{"meter", "account", "groups", "member"}
	measures := []measure{{"amount", folds[aggregate]}, {"turn", "maxIf(turn, events > 0)"}, summed("events")}
	r.Quarters = table{r, "meter_quarters", false, keys, measures}
	r.days = []table{{r, "meter_days", true, keys, measures}}
	return r
}

// meterRollup reads events as m.Matches and m.Value do. It is named by a hash of the definition, so a meter that is
// changed starts afresh and one that is renamed does not.
func meterRollup(m *policy.Meter) *rollup {
	var p params
	index := func(name string) string { return "indexOf(field_name, " + p.text(name) + ")" }
	field := func(name string) string { return "field_value[" + index(name) + "]" }
	groups := slices.Sorted(slices.Values(m.GroupBy))
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", m.Event, m.Aggregate, m.Field, m.Where, groups))
	f := meterFacts{Name: fmt.Sprintf("%x", hash[:12]), Latest: m.Aggregate == policy.Latest}

	raw := rawRequests
	if m.Event == policy.RequestEvent {
		f.Conditions = append(f.Conditions, "billed")
	} else {
		raw, f.Conditions = rawOutside, append(f.Conditions, "type = "+p.text(m.Event))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Where)) {
		f.Conditions = append(f.Conditions, index(name)+" > 0", field(name)+" = "+p.text(m.Where[name]))
	}
	for _, name := range groups {
		f.Groups = append(f.Groups, field(name))
	}
	switch m.Aggregate {
	case policy.Count:
		if m.Event == policy.RequestEvent {
			f.Conditions = append(f.Conditions, fmt.Sprint("outcome = ", events.Admitted))
		}
	case policy.Unique:
		f.Member = field(m.Field)
	default:
		f.Number, f.Pattern = field(m.Field), p.text(policy.NumberPattern)
	}
	return f.rollup(m.Name, raw, m.Aggregate, p)
}

// rollups returns each rollup that is kept under a policy with these meters, once.
func rollups(meters map[string]*policy.Meter) []*rollup {
	all := []*rollup{requestRollup, typeRollup}
	for _, name := range slices.Sorted(maps.Keys(meters)) {
		r := meterRollup(meters[name])
		if !slices.ContainsFunc(all, func(other *rollup) bool { return other.Name == r.Name }) {
			all = append(all, r)
		}
	}
	return all
}
