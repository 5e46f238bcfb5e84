package service_test

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
	"github.com/weirmeter/weir/internal/service/ingest"
	"github.com/weirmeter/weir/internal/service/query"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

// launch starts a program in the background, and returns a way to learn the addresses that it logs.
func launch[Config any](t *testing.T, start func(context.Context, *daemon.Process, Config) error, c Config) func(flag string) string {
	log := new(expect.Log)
	p, started := daemon.NewProcess(zerolog.New(log)), make(chan error, 1)
	go func() {
		started <- p.Start(t.Context(), func(ctx context.Context, p *daemon.Process) error { return start(ctx, p, c) })
	}()
	t.Cleanup(func() {
		if err := errors.Join(<-started, p.Close()); err != nil {
			t.Error(err)
		}
	})
	return func(flag string) string {
		expect.Eventually(t, "it listens", func() bool { return strings.Contains(log.String(), `"listener":"`+flag+`"`) })
		return regexp.MustCompile(`"listener":"` + flag + `","address":"(.*?)"`).FindStringSubmatch(log.String())[1]
	}
}

func TestTheThreeProgramsWaitForNATS(t *testing.T) {
	const token, anyPort = "admin", "127.0.0.1:0"
	server := natstest.Start(t)
	server.Stop()
	nats := daemon.NATSFlags{NATS: server.URL, NATSToken: server.Token}
	backends := daemon.BackendFlags{NATSFlags: nats, ClickHouse: chdbtest.DSN(t), AdminToken: token}
	writes := launch(t, ingest.Standalone, ingest.Config{BackendFlags: backends, API: anyPort})("api")
	reads := launch(t, query.Standalone, query.Config{BackendFlags: backends, API: anyPort})("api")
	enforcer := launch(t, edge.Standalone, edge.Config{
		NATSFlags: nats, Data: t.TempDir(), API: anyPort, Listen: anyPort, Upstream: upstream(t, func(http.ResponseWriter, *http.Request) {}),
	})
	get := func(address, path string) servicetest.Response {
		return servicetest.Call(t, http.MethodGet, "http://"+address+path, token, "")
	}
	ready := func(address string) {
		expect.Eventually(t, address+" is ready", func() bool { return get(address, "/readyz").Status == http.StatusOK })
	}
	for _, address := range []string{writes, reads, enforcer("api")} {
		answers(t, get(address, "/readyz"), http.StatusServiceUnavailable)
	}

	server.Restart()
	ready(writes)
	answers(t, servicetest.Call(t, http.MethodPut, "http://"+writes+"/v1/policy", token, perMonth("5")), http.StatusOK)
	addKey(t, writes, token)
	ready(enforcer("api"))
	ready(reads)
	answers(t, servicetest.Call(t, http.MethodGet, "http://"+enforcer("listen"), "k", ""), http.StatusOK)
	expect.Eventually(t, "query counts the request", func() bool { return strings.Contains(get(reads, "/v1/usage?from=2026-01-01").Body, `"value":"1"`) })
	answers(t, get(writes, "/v1/usage"), http.StatusNotFound)
	answers(t, get(reads, "/v1/keys"), http.StatusNotFound)
	answers(t, get(enforcer("api"), "/v1/keys"), http.StatusNotFound)
}

func TestIngestAndQueryNeedAnAdminToken(t *testing.T) {
	p := daemon.NewProcess(zerolog.Nop())
	for _, err := range []error{ingest.Standalone(t.Context(), p, ingest.Config{}), query.Standalone(t.Context(), p, query.Config{})} {
		if err == nil || !strings.Contains(err.Error(), "WEIR_ADMIN_TOKEN") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheEnforcerLinksNoServer(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", "../../cmd/enforcer").Output()
	if expect.NoError(t, err); !strings.Contains(string(deps), "pkg/enforcer") {
		t.Fatalf("go list gave %s", deps)
	}
	if found := regexp.MustCompile(`(?i).*/(clickhouse|chdb|nats-server).*`).Find(deps); found != nil {
		t.Fatalf("cmd/enforcer links %s", found)
	}
}
