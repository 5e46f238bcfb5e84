package service_test

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

func perMonth(n string) string {
	return "plans: {free: {limits: [{name: quota, requests: " + n + ", per: month}]}}\n"
}

func answers(t *testing.T, got servicetest.Response, status int) {
	t.Helper()
	if got.Status != status {
		t.Fatalf("got %+v, want %d", got, status)
	}
}

func addKey(t *testing.T, api, token string) {
	t.Helper()
	answers(t, servicetest.Call(t, http.MethodPut, "http://"+api+"/v1/accounts/acme", token, `{}`), http.StatusCreated)
	answers(t, servicetest.Call(t, http.MethodPost, "http://"+api+"/v1/keys", token, `{"account":"acme","secret":"k"}`), http.StatusCreated)
}

func upstream(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func TestTheDemoKeyNeverReachesARealUpstream(t *testing.T) {
	c, log, welcome := servicetest.Config(t, ""), new(expect.Log), new(expect.Log)
	c.Welcome = welcome
	demo := servicetest.Up(t, c, zerolog.New(log))
	answers(t, demo.Get("/hello", demo.DemoKey), http.StatusOK)
	expect.Eventually(t, "the demo refuses", func() bool { return demo.Get("/hello", demo.DemoKey).Status == http.StatusTooManyRequests })
	if !strings.Contains(welcome.String(), "Bearer "+demo.DemoKey+"' 'http://"+demo.Proxy) || !strings.Contains(log.String(), demo.Proxy) || !strings.Contains(log.String(), demo.API) {
		t.Fatal("the key or an address was not shown")
	}
	if _, err := service.Up(t.Context(), c, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "another `weir up` is using") {
		t.Fatalf("a second process in the folder: %v", err)
	}
	expect.NoError(t, demo.Close())
	if strings.Contains(log.String(), demo.DemoKey) || strings.Contains(log.String(), demo.AdminToken) || strings.Contains(log.String(), demo.NATSToken) {
		t.Fatal("the log holds a secret")
	}

	c.Upstream = upstream(t, func(http.ResponseWriter, *http.Request) {})
	live := servicetest.Up(t, c, zerolog.Nop())
	answers(t, live.Get("/", demo.DemoKey), http.StatusUnauthorized)
	answers(t, live.Admin(http.MethodPut, "/v1/policy", perMonth("1")), http.StatusOK)
	expect.NoError(t, live.Close())

	c.Upstream = ""
	again := servicetest.Up(t, c, zerolog.Nop())
	if again.DemoKey != "" || again.AdminToken != demo.AdminToken || again.Admin(http.MethodGet, "/v1/policy", "").Body != perMonth("1") {
		t.Fatal("a start with no flags replaced the stored policy or the token")
	}
}

func TestUnsafeFlagsAreRefusedBeforeAnythingListens(t *testing.T) {
	file := filepath.Join(t.TempDir(), "policy.yaml")
	expect.NoError(t, os.WriteFile(file, []byte(perMonth("1")), 0o600))
	for want, change := range map[string]func(*service.Config){
		"the proxy needs --upstream":                      func(c *service.Config) { c.Listen = ":0" },
		"WEIR_ADMIN_TOKEN is too short":                   func(c *service.Config) { c.API, c.AdminToken = ":0", "short" },
		"WEIR_NATS_TOKEN is too short":                    func(c *service.Config) { c.NATSListen, c.NATSToken = ":0", "short" },
		"WEIR_CHECK_TOKEN is the same as WEIR_READ_TOKEN": func(c *service.Config) { c.CheckToken, c.ReadToken = "one", "one" },
	} {
		c := service.Config{Data: t.TempDir(), Policy: file, Listen: "127.0.0.1:0", API: "127.0.0.1:0"}
		change(&c)
		_, err := service.Up(t.Context(), c, zerolog.Nop())
		expect.Contains(t, "the error", fmt.Sprint(err), want)
	}
}

func TestNotReadyUntilThereIsAPolicy(t *testing.T) {
	c := servicetest.Config(t, "")
	c.Upstream = upstream(t, func(http.ResponseWriter, *http.Request) {})
	w := servicetest.Up(t, c, zerolog.Nop())
	answers(t, w.Admin(http.MethodGet, "/healthz", ""), http.StatusOK)
	answers(t, w.Admin(http.MethodGet, "/readyz", ""), http.StatusServiceUnavailable)
	answers(t, w.Get("/", "k"), http.StatusServiceUnavailable)
	answers(t, w.Admin(http.MethodPut, "/v1/policy", perMonth("1")), http.StatusOK)
	expect.Eventually(t, "Weir is ready", func() bool { return w.Admin(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	answers(t, w.Get("/", "k"), http.StatusUnauthorized)
}

func TestEditsOfThePolicyFileKeepUsage(t *testing.T) {
	c, log := servicetest.Config(t, perMonth("1")), new(expect.Log)
	w := servicetest.Up(t, c, zerolog.New(log))
	addKey(t, w.API, w.AdminToken)
	answers(t, w.Get("/", "k"), http.StatusOK)

	expect.NoError(t, os.WriteFile(c.Policy, []byte(perMonth("9")[:40]), 0o600))
	expect.Eventually(t, "the bad edit is logged", func() bool { return strings.Contains(log.String(), "the old one stays") })
	answers(t, w.Get("/", "k"), http.StatusTooManyRequests)

	expect.NoError(t, os.WriteFile(c.Policy+".new", []byte(perMonth("2")), 0o600))
	expect.NoError(t, os.Rename(c.Policy+".new", c.Policy))
	expect.Eventually(t, "the new limit applies", func() bool { return w.Get("/", "k").Status == http.StatusOK })
	answers(t, w.Get("/", "k"), http.StatusTooManyRequests)
}

func TestCloseFinishesRequestsAndARestartKeepsTheirUsage(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	c := servicetest.Config(t, perMonth("2"))
	c.ClickHouse = "" // its own embedded engine
	c.Upstream = upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
	})
	w := servicetest.Up(t, c, zerolog.Nop())
	addKey(t, w.API, w.AdminToken)
	closed := make(chan error, 1)
	go func() {
		<-arrived
		go func() { closed <- w.Close() }()
		for {
			conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", w.Proxy)
			if err != nil {
				close(release)
				return
			}
			conn.Close()
		}
	}()
	answers(t, w.Get("/slow", "k"), http.StatusOK)
	expect.NoError(t, <-closed)

	expect.NoError(t, filepath.WalkDir(c.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == c.Data {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))

	w = servicetest.Up(t, c, zerolog.Nop())
	if got := w.Admin(http.MethodGet, "/v1/usage?from=2026-01-01", ""); !strings.Contains(got.Body, `"value":"1"`) {
		t.Fatalf("the ledger was not drained: %+v", got)
	}
	answers(t, w.Get("/", "k"), http.StatusOK)
	answers(t, w.Get("/", "k"), http.StatusTooManyRequests)
}
