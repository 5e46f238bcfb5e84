package enforcer_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func TestQuotasAndLockoutsSurviveARestart(t *testing.T) {
	src := strings.Replace(lockout, "{p: {}}", "{p: {limits: [{name: day, requests: 5, per: day}]}}", 1)
	synctest.Test(t, func(t *testing.T) {
		cfg := enforcer.Config{Policy: parse(t, src), Keys: keys, DataDir: filepath.Join(t.TempDir(), "data")}
		a := start(t, cfg)
		a.passes(3, "GET /", keyC)
		a.handle = status(404)
		a.passes(3, `POST /stores/1/lookup {"order":1}`)
		_, err := enforcer.New(t.Context(), cfg)
		expect.Contains(t, "a second enforcer in the folder", fmt.Sprint(err), "another enforcer")

		// A copy of the folder is what a kill would leave.
		killed := cfg
		killed.DataDir = t.TempDir()
		synctest.Wait()
		expect.NoError(t, os.CopyFS(killed.DataDir, os.DirFS(cfg.DataDir)))
		a.handle = nil
		a.expect(200, "GET /", keyC)
		expect.NoError(t, a.Close())
		a.expect(503, "GET /", keyC)

		for left, cfg := range map[int]enforcer.Config{1: cfg, 2: killed} {
			a = start(t, cfg)
			expect.Equal(t, "passed after the restart", a.passes(5, "GET /", keyC), left)
			a.expect(429, `POST /stores/1/lookup {"order":1}`)
			expect.NoError(t, a.Close())
		}
		time.Sleep(24 * time.Hour)
		expect.Equal(t, "passed the next day", start(t, cfg).passes(9, "GET /", keyC), 5)

		for _, path := range []string{cfg.DataDir, filepath.Join(cfg.DataDir, "quotas.db")} {
			info, err := os.Stat(path)
			expect.NoError(t, err)
			expect.Equal(t, "others' access to "+path, info.Mode().Perm()&0o077, 0)
		}
	})
}

func TestCloseDuringAFloodLosesNoUse(t *testing.T) {
	cfg := enforcer.Config{Policy: parse(t, plan("{name: m, requests: 1000000, per: month}")), Keys: keys, DataDir: t.TempDir()}
	a := start(t, cfg)
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for a.send("GET /", keyA).Code == http.StatusOK {
			}
		})
	}
	expect.Eventually(t, "the flood is under way", func() bool { return a.reached.Load() > 500 })
	expect.NoError(t, a.Close())
	clients.Wait()
	expect.Equal(t, "remaining", remaining(start(t, cfg).send("GET /", keyA)), fmt.Sprint(1000000-1-a.reached.Load()))
}

func TestAdmissionsStayCountedWhenPoolsEmpty(t *testing.T) {
	a := alone(t, plan("{name: m, requests: 15, per: 1h}"))
	for i := range uint64(20) {
		a.send("GET /", keyA)
		runtime.GC()
		runtime.GC()
		expect.Equal(t, "admitted", a.Stats().Admitted, min(i+1, 15))
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	p, dir := parse(t, plan()), t.TempDir()
	for want, cfg := range map[string]enforcer.Config{
		"DataDir is required": {Policy: p},
		"or a Policy":         {DataDir: dir},
		"the fleet's":         {DataDir: dir, Policy: p, NATS: "nats://unused"},
		"cannot both":         {DataDir: dir, Policy: p, Keys: keys, Identify: login},
		`plan "gold"`:         {DataDir: dir, Policy: p, Keys: map[string]enforcer.Identity{"k": {Account: "a", Plan: "gold"}}},
		"account id is empty": {DataDir: dir, Policy: p, Keys: map[string]enforcer.Identity{"k": {Plan: "p"}}},
	} {
		_, err := enforcer.New(context.Background(), cfg)
		expect.Contains(t, "the error", fmt.Sprint(err), want)
	}
}

func TestImportsStayLight(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	expect.NoError(t, err)
	expect.Contains(t, "the imports", string(out), "ristretto")
	for _, heavy := range []string{"clickhouse", "internal/chdb", "nats-server", "grpc", "huma/", "prometheus"} {
		if strings.Contains(strings.ToLower(string(out)), heavy) {
			t.Errorf("the package imports %s", heavy)
		}
	}
}
