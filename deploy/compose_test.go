package deploy

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

// The NATS token starts like a number, as one in hex may.
var secrets = types.Mapping{"WEIR_NATS_TOKEN": "12e4k9", "WEIR_ADMIN_TOKEN": "admin", "WEIR_CHECK_TOKEN": "check", "CLICKHOUSE_PASSWORD": "x"}

func loadCompose(ctx context.Context, env types.Mapping) (*types.Project, error) {
	root, err := filepath.Abs("..")
	if err != nil {
		return nil, err
	}
	return loader.LoadWithContext(ctx, types.ConfigDetails{
		WorkingDir: root, Environment: env, ConfigFiles: []types.ConfigFile{{Filename: filepath.Join(root, "docker-compose.yml")}},
	})
}

func TestComposeHasNoDefaultSecretAndPublishesOnLoopback(t *testing.T) {
	for name := range secrets {
		env := maps.Clone(secrets)
		delete(env, name)
		_, err := loadCompose(t.Context(), env)
		expect.Contains(t, "the error", fmt.Sprint(err), name)
	}
	project, err := loadCompose(t.Context(), maps.Clone(secrets))
	expect.NoError(t, err)
	for name, service := range project.Services {
		expect.Equal(t, name+" has a health check", service.HealthCheck != nil, service.Restart != "no")
		for _, port := range service.Ports {
			expect.Equal(t, name+"'s published address", port.HostIP, "127.0.0.1")
		}
	}
}

func TestComposeServesAndMetersARequest(t *testing.T) {
	m, env := newMachine(t), maps.Clone(secrets)
	engine, err := url.Parse(chdbtest.Start(t).DSN())
	expect.NoError(t, err)
	env["CLICKHOUSE_PASSWORD"], _ = engine.User.Password()
	m.addresses["clickhouse:9000"] = engine.Host
	m.upstream("upstream:3000")
	project, err := loadCompose(t.Context(), env)
	expect.NoError(t, err)

	containers := map[string]*container{}
	var up func(name string)
	up = func(name string) {
		if containers[name] != nil {
			return
		}
		service := project.Services[name]
		for dependency := range service.DependsOn {
			up(dependency)
		}
		c := composeContainer(m, service)
		switch containers[name] = c; {
		case name == "nats":
			startNATS(c, service)
		case service.Build == nil: // ClickHouse and the upstream, which have stand-ins
		case service.Restart == "no":
			c.run(service.Command...)
		default:
			c.start(service.Command, time.Duration(*service.StopGracePeriod))
			expect.Eventually(t, name+" is healthy", func() bool { return c.command(service.HealthCheck.Test[1:]...).Run() == nil })
		}
	}
	for _, name := range project.ServiceNames() {
		up(name)
	}
	published := func(name string, port int) string {
		ports := project.Services[name].Ports
		at := slices.IndexFunc(ports, func(p types.ServicePortConfig) bool { return p.Published == fmt.Sprint(port) })
		return fmt.Sprintf("%s:%d", name, ports[at].Target)
	}

	// These are the steps in docs/operations.md.
	containers["ingest"].run("weir", "accounts", "create", "acme")
	key := containers["ingest"].run("weir", "keys", "create", "acme", "-q")
	m.serves(key, []string{published("enforcer-1", 8080), published("enforcer-2", 8180)}, published("query", 8083), env["WEIR_ADMIN_TOKEN"])
	expect.Contains(t, "weir usage", containers["query"].run("weir", "usage", "--group-by", "account"), "acme")

	probe := containers["query"].command("query", "--probe", "http://127.0.0.1:8083/v1/usage")
	cause, _ := probe.CombinedOutput()
	expect.Contains(t, "a probe that fails", fmt.Sprint(probe.ProcessState, " ", string(cause)), "exit status 1 query: error: 401")
	checkMetrics(m, published("ingest", 8082), published("enforcer-1", 8081))
}

func composeContainer(m *machine, service types.ServiceConfig) *container {
	c := &container{machine: m, name: service.Name, mounts: map[string]string{}}
	for name, value := range service.Environment {
		c.env = append(c.env, name+"="+*value)
	}
	for _, volume := range service.Volumes {
		if c.mounts[volume.Target] = volume.Source; volume.Type == types.VolumeTypeVolume {
			c.mounts[volume.Target] = m.t.TempDir()
		}
	}
	return c
}

// startNATS runs a real server, in this process, from the service's file and variables.
func startNATS(c *container, service types.ServiceConfig) {
	t := c.t
	for name, value := range service.Environment {
		t.Setenv(name, *value)
	}
	file := filepath.Join(t.TempDir(), "nats.conf")
	expect.NoError(t, os.WriteFile(file, []byte(c.local(read(t, c.mounts[service.Command[2]]))), 0o600))
	options, err := server.ProcessConfigFile(file)
	expect.NoError(t, err)
	expect.Equal(t, "NATS syncs always", options.SyncAlways, true)
	expect.Equal(t, "NATS's token", options.Authorization, secrets["WEIR_NATS_TOKEN"])
	options.NoSigs = true
	s, err := server.NewServer(options)
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	check, err := url.Parse(strings.Replace(service.HealthCheck.Test[len(service.HealthCheck.Test)-1], "127.0.0.1", c.name, 1))
	expect.NoError(t, err)
	expect.Eventually(t, "NATS is healthy", func() bool {
		status, _ := c.get(check.Host, check.Path, "")
		return status == http.StatusOK
	})
}
