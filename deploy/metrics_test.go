package deploy

import (
	"regexp"
	"strings"

	"github.com/weirmeter/weir/internal/expect"
)

var metricName = regexp.MustCompile(`\bweir_[a-z_]+`)

// checkMetrics holds the rules, the dashboard and the docs to what a fleet of one ingest and two edges serves.
func checkMetrics(m *machine, ingest, enforcer string) {
	t := m.t
	var served string
	expect.Eventually(t, "the reconciler has both edges", func() bool {
		_, served = m.get(ingest, "/metrics", "")
		return strings.Contains(served, "\nweir_ingest_reconciler_edges 2\n")
	})
	_, edge := m.get(enforcer, "/metrics", "")
	served += edge
	for _, sample := range []string{"weir_ingest_reconciler_active 1", "weir_ingest_jetstream_up 1", "weir_enforcer_admitted_total 1"} {
		expect.Contains(t, "/metrics", served, "\n"+sample+"\n")
	}
	expect.Contains(t, "/metrics", served, "\ngo_build_info{")
	for _, file := range []string{"prometheus/alerts.yml", "grafana/weir.json"} {
		names := metricName.FindAllString(read(t, file), -1)
		expect.Equal(t, file+" names metrics", len(names) > 0, true)
		for _, name := range names {
			expect.Equal(t, name+", of "+file+", is served", strings.Contains(served, "\n"+name+" "), true)
		}
	}
	docs := read(t, "../docs/operations.md")
	for _, name := range regexp.MustCompile(`(?m)^weir_(?:enforcer|ingest)_(\w+)`).FindAllStringSubmatch(served, -1) {
		expect.Equal(t, name[0]+" is documented", strings.Contains(docs, "`"+name[1]+"`"), true)
	}
	for _, name := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "prometheus/alerts.yml"), -1) {
		expect.Equal(t, name[1]+" is documented", strings.Contains(docs, "`"+name[1]+"`"), true)
	}
}
