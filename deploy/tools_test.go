//go:build tools

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func tool(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func TestPromtoolAcceptsTheAlerts(t *testing.T) {
	tool(t, "promtool", "check", "rules", "prometheus/alerts.yml")
	tool(t, "promtool", "test", "rules", "prometheus/alerts_test.yml")
}

func TestPromtoolAcceptsTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	expect.NoError(t, json.Unmarshal([]byte(read(t, "grafana/weir.json")), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: 'panel%d:query%d', expr: %q}\n", i, j, target.Expr)
		}
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	expect.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h").Replace(rules)), 0o600))
	expect.Contains(t, "promtool", tool(t, "promtool", "check", "rules", file), fmt.Sprintf(" %d rules found", strings.Count(read(t, "grafana/weir.json"), `"expr"`)))
}

func TestAModuleThatUsesTheMiddlewareLinksNoServer(t *testing.T) {
	root, err := filepath.Abs("..")
	expect.NoError(t, err)
	expect.Equal(t, "the root go.mod has a replace", regexp.MustCompile(`(?m)^replace\b`).MatchString(read(t, "../go.mod")), false)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":  fmt.Sprintf("module app\ngo 1.26.0\nrequire github.com/weirmeter/weir v0.0.0\nreplace github.com/weirmeter/weir => %q\n", root),
		"go.sum":  read(t, "../go.sum"),
		"main.go": "package main\nimport \"github.com/weirmeter/weir/pkg/enforcer\"\nfunc main() { _ = enforcer.New }\n",
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	tool(t, "go", "build", "-C", dir, "-mod=mod")
	imports := tool(t, "go", "list", "-C", dir, "-deps")
	expect.Contains(t, "the imports", imports, "weir/pkg/enforcer")
	expect.Equal(t, "a server's package", regexp.MustCompile(`(?i).*(clickhouse|/chdb|nats-server|grpc|/huma/|prometheus).*`).FindString(imports), "")
}
