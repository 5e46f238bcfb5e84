package backup_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/backup"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
	weirpolicy "github.com/weirmeter/weir/pkg/policy"
)

var write = flag.String("write", "", "make the fixture testdata/NAME.weir, and its answers")

// The answers of a fixture are what the Weir that it was taken from said, to calls that name their times.
type answers map[string]any

func withWebhooks(t *testing.T, policy string, status int) (c service.Config, received *expect.Log) {
	c, received = servicetest.Config(t, policy), new(expect.Log)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(received, r.Body)
		w.WriteHeader(status)
	}))
	t.Cleanup(hook.Close)
	c.Webhooks.URL, c.Webhooks.Secret, c.Webhooks.Retries = hook.URL, "whsec_"+strings.Repeat("AAAA", 8), []time.Duration{time.Hour}
	return c, received
}

func TestWriteFixture(t *testing.T) {
	if *write == "" {
		t.Skip("give -write NAME")
	}
	ctx, now := t.Context(), time.Now().UTC()
	c, _ := withWebhooks(t, policy, http.StatusInternalServerError) // so that one is still waiting
	s := up(t, c)
	s.register("acme", "pro")
	s.register("globex", "prepaid")
	s.must("POST", "/v1/accounts/globex/credits", `{"id":"payment-1","meter":"requests","amount":3}`)
	s.must("PUT", "/v1/policy", policy+"  spare: {}\n")
	for range 3 {
		expect.Equal(t, "acme", s.Get("/", "secret-of-acme").Status, 200)
		expect.Equal(t, "globex", s.Get("/", "secret-of-globex").Status, 200)
	}
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	last, frozen := month.AddDate(0, -1, 0), month.AddDate(0, -15, 0)
	s.send("frozen", frozen, "7")
	s.send("billed", last, "100.25")
	s.send("kept", now, "20")
	s.send("voided", now, "3000")
	s.must("POST", "/v1/voids", `{"source":"worker","id":"voided","reason":"a test run"}`)
	s.must("POST", "/v1/accounts/acme/statement/close?period="+last.Format("2006-01"), "")
	expect.NoError(t, s.bus.PublishBatch(1, 1, []byte("not a batch"))(ctx))
	expect.Eventually(t, "the ledger has the requests", func() bool { return s.total("requests", "") == "6" })
	s.weir("rebuild", 0, "No differences")
	rules, err := weirpolicy.Parse("policy", []byte(policy))
	expect.NoError(t, err)
	expect.NoError(t, s.ledger.Expire(ctx, frozen.AddDate(0, 1, 0), ledger.MetersOf(rules)))
	expect.Eventually(t, "the webhook is stored", func() bool {
		store, err := s.bus.Billing(ctx)
		expect.NoError(t, err)
		value, _, _ := store.Get(ctx, "webhooks.statements")
		return strings.Contains(string(value), `"Closing":1`)
	})
	expect.NoError(t, s.Close()) // This snapshots the counters.
	s = up(t, c)
	expect.Equal(t, "acme", s.Get("/", "secret-of-acme").Status, 200)
	expect.Eventually(t, "the ledger has the request", func() bool { return s.total("requests", "") == "7" })

	span := fmt.Sprintf("from=%s&to=%s", frozen.Format(time.DateOnly), month.AddDate(0, 2, 0).Format(time.DateOnly))
	all := answers{}
	for _, path := range []string{
		"/v1/usage?group_by=account,plan,key,status&window=day&" + span,
		"/v1/usage?meter=tokens&group_by=account,model&window=month&" + span,
		"/v1/accounts/acme/statement?period=" + last.Format("2006-01"),
		"/v1/accounts/globex/credits", "/v1/voids", "/v1/keys",
	} {
		all[path] = s.answer(path)
	}
	s.weir("backup testdata/"+*write+".weir", 0, "Wrote")
	text, err := json.MarshalIndent(all, "", " ")
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile("testdata/"+*write+".json", append(text, '\n'), 0o600))
}

func (s *site) answer(path string) (value any) {
	expect.NoError(s.t, json.Unmarshal([]byte(s.must("GET", path, "")), &value))
	return value
}

// covers lets a later release add fields to an answer.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return slices.EqualFunc(items, want, covers)
	}
	return reflect.DeepEqual(got, want)
}

// Nothing here depends on today's date: expiry first runs an hour after a start.
func TestFixturesRestore(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.weir")
	if len(files) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, file := range files {
		text, err := os.ReadFile(strings.TrimSuffix(file, ".weir") + ".json")
		expect.NoError(t, err)
		var all answers
		expect.NoError(t, json.Unmarshal(text, &all))
		c, received := withWebhooks(t, "", http.StatusOK)
		s := restored(t, file, c)
		expect.Eventually(t, "the waiting webhook arrives", func() bool { return strings.Contains(received.String(), "statement.closed") })
		for path, want := range all {
			if got := s.answer(path); !covers(got, want) {
				t.Errorf("%s, %s:\n got %v\nwant %v", file, path, got, want)
			}
		}
		s.exec("TRUNCATE TABLE statements") // A close then reads the closings.
		for path, want := range all {
			if account, period, ok := strings.Cut(path, "/statement?"); ok {
				s.must("POST", account+"/statement/close?"+period, "")
				expect.Equal(t, "the statement is as it closed", covers(s.answer(path), want), true)
			}
		}
		s.weir("verify", 0, `(?s)No differences.*unreadable, and not counted: 1 message`)
		expect.Equal(t, "acme's key", s.Get("/", "secret-of-acme").Status, 200)
		if status := s.Get("/", "secret-of-globex").Status; status != 402 && status != 429 {
			t.Errorf("a key whose credits are spent: got %d", status)
		}
		s.send("kept", time.Now(), "5000")
		s.send("voided", time.Now(), "5000")
		s.send("new", time.Now(), "1")
		expect.Equal(t, "tokens after two repeats and a new event", s.total("tokens", "acme"), "128.25")
		s.weir("verify", 0, "No differences")
		if strings.Contains(s.warnings.String(), "version") {
			t.Errorf("something could not be read:\n%s", &s.warnings)
		}
	}
}

func TestBadArchivesChangeNothing(t *testing.T) {
	whole, err := os.ReadFile("testdata/v1.weir")
	expect.NoError(t, err)
	changed := func(at int) []byte { b := slices.Clone(whole); b[at]++; return b }
	dir := t.TempDir()
	file, data := filepath.Join(dir, "bad.weir"), filepath.Join(dir, "data")
	for _, bad := range []struct {
		content []byte
		want    string
	}{
		{nil, "not a backup"}, {[]byte(policy), "not a backup"}, {changed(10), "version 2"},
		{whole[:11], "cut off"}, {whole[:len(whole)/2], "cut off"}, {whole[:len(whole)-1], "cut off"},
		{changed(len(whole) / 2), "damaged"}, {append(slices.Clone(whole), 0), "damaged"},
	} {
		expect.NoError(t, os.WriteFile(file, bad.content, 0o600))
		weir(t, "restore "+file+" --data "+data, 1, bad.want)
	}
	if _, err := os.Stat(data); err == nil {
		t.Error("the data folder was made")
	}
}

type cancelling struct{ cancel func() }

func (c cancelling) Write(p []byte) (int, error) { c.cancel(); return len(p), nil }

func TestACutShortRestoreIsRefusedAndCanBeRunAgain(t *testing.T) {
	server, err := natsd.Start(t.Context(), natsd.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "token"})
	expect.NoError(t, err)
	defer server.Close()
	b, err := bus.Connect(t.Context(), bus.Options{URL: server.URL(), Token: "token"})
	expect.NoError(t, err)
	defer b.Close()
	c := servicetest.Config(t, "")
	c.NATS, c.NATSToken, c.Upstream = server.URL(), "token", upstream(t)
	l, err := ledger.Open(t.Context(), c.ClickHouse, zerolog.Nop())
	expect.NoError(t, err)
	defer l.Close()
	whole, err := os.ReadFile("testdata/v1.weir")
	expect.NoError(t, err)
	archive, err := backup.Open(bytes.NewReader(whole), int64(len(whole)), io.Discard)
	expect.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	expect.Contains(t, "the error", fmt.Sprint(archive.Restore(ctx, l, b, zerolog.Nop(), cancelling{cancel})), "can be run again")
	_, err = service.Up(t.Context(), c, zerolog.Nop())
	expect.Contains(t, "weir up", fmt.Sprint(err), "a restore has not finished")
	again := restoreLine("testdata/v1.weir", c) + " --nats " + c.NATS + " --nats-token token"
	weir(t, again, 0, "Restored")
	expect.NoError(t, b.CheckWhole(t.Context()))
	weir(t, again, 1, "already holds")
	expect.Contains(t, "NATS alone", fmt.Sprint(b.CheckRestorable(t.Context())), "already holds")
}
