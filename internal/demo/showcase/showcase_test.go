package showcase_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

func TestTheDemo(t *testing.T) {
	log, welcome, began := new(expect.Log), new(expect.Log), time.Now()
	demo, err := service.UpDemo(t.Context(), service.DemoConfig{API: "127.0.0.1:0", Listen: "127.0.0.1:0", Scale: 0.03, Welcome: welcome}, zerolog.New(log))
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, demo.Close()) })
	get := func(path string) string {
		return servicetest.Call(t, http.MethodGet, "http://"+demo.API+path, demo.AdminToken, "").Body
	}

	expect.Contains(t, "the welcome", welcome.String(), "http://"+demo.API+"/dashboard/")
	expect.Contains(t, "the welcome", welcome.String(), demo.AdminToken)
	expect.Contains(t, "those near a quota", get("/v1/quotas"), "widget-works")
	expect.Contains(t, "the shadow results", get("/v1/usage?meter=shadowed&group_by=limit&from=2020-01-01"), "minute-trial")
	expect.Eventually(t, "the open statement has an adjustment", func() bool { return strings.Contains(get("/v1/accounts/acme/statement"), `"kind":"adjustment"`) })
	expect.Eventually(t, "the proxy refuses a live burst", func() bool {
		return strings.Contains(get("/v1/usage?meter=refused&group_by=account&from="+began.UTC().Format(time.RFC3339)), "weekend-app")
	})
	for _, account := range []string{"acme", "globex", "gizmo-cloud"} {
		expect.Eventually(t, account+"'s counter agrees with the ledger", func() bool {
			var quota queryapi.AccountQuota
			var usage queryapi.Usage
			expect.NoError(t, json.Unmarshal([]byte(get("/v1/accounts/"+account+"/quota")), &quota))
			expect.NoError(t, json.Unmarshal([]byte(get("/v1/usage?meter=cu&account="+account)), &usage))
			return slices.ContainsFunc(quota.Limits, func(s queryapi.Standing) bool {
				return s.Name == "monthly" && s.Used == usage.Rows[0].Value && s.Used != "0"
			})
		})
	}

	folder, link := regexp.MustCompile(`--data (.+)`).FindStringSubmatch(welcome.String())[1], new(expect.Log)
	expect.Equal(t, "weir link", cli.Main([]string{"link", "acme", "--data", folder, "--public-url", "https://usage.example/"}, nil, link, new(expect.Log)), 0)
	token := strings.TrimPrefix(strings.TrimSpace(link.String()), "https://usage.example/portal/#")
	expect.Contains(t, "the link's account", servicetest.Call(t, http.MethodGet, "http://"+demo.API+"/v1/me", token, "").Body, `"account":"acme"`)

	expect.NoError(t, demo.Close())
	if _, err := os.Stat(folder); !os.IsNotExist(err) {
		t.Errorf("the scratch folder is still there: %v", err)
	}
	if strings.Contains(log.String(), demo.AdminToken) {
		t.Error("the log holds the token")
	}
}
