package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const policy = `
plans:
  free: {limits: [{name: minute, requests: 60, per: 1m}]}
  pro: {}
routes: [{match: GET /dear, cu: 25}]
`

func TestCallsInOrder(t *testing.T) {
	w := servicetest.Up(t, servicetest.Config(t, policy), zerolog.Nop())
	for _, step := range []struct {
		call, body string
		status     int
		want       string
	}{
		{"PUT /v1/policy", policy, 200, `"changed":false`},
		{"PUT /v1/policy", "plans:\n  a: {limit: []}", 422, `"location":"line 2"`},
		{"PUT /v1/policy", strings.Repeat("#", 512<<10+1), 413, "too large"},
		{"GET /v1/policy", "", 200, policy},
		{"GET /v1/policy?version=2", "", 404, "latest version of the policy is 1"},

		{"PUT /v1/accounts/a%2Fb", `{"plan":"free","overrides":{"minute":5}}`, 201, `"id":"a/b"`},
		{"PUT /v1/accounts/a%2Fb", `{"anchor":"2026-01-31"}`, 200, `"plan":"free","timezone":"UTC","anchor":"2026-01-31","overrides":{"minute":"5"}`},
		{"PUT /v1/accounts/a%2Fb", `{"overrides":{"minute":"1000000000000000"}}`, 200, `{"minute":"1000000000000000"}`},
		{"PUT /v1/accounts/a%2Fb", `{"overrides":{"minute":null}}`, 200, `"overrides":{}`},
		{"PUT /v1/accounts/a%2Fb", `{"overrides":{"minute":1.5}}`, 422, "whole number"},
		{"PUT /v1/accounts/a%2Fb", `{"time_zone":"UTC"}`, 422, "body.time_zone: unexpected property"},
		{"PUT /v1/accounts/c", `{"plan":"pro"}`, 201, `"plan":"pro"`},
		{"PUT /v1/policy", "plans: {free: {}}", 409, `drops plan \"pro\"`},
		{"GET /v1/accounts/a%2Fb", "", 200, `"history":[`},
		{"GET /v1/accounts/nobody", "", 404, "no account"},
		{"GET /v1/accounts?limit=1", "", 200, `"next":"a/b"`},
		{"GET /v1/accounts?limit=1&after=a%2Fb", "", 200, `"overrides":{}}]}`},

		{"POST /v1/keys", `{"account":"c"}`, 201, `"secret":"weir_`},
		{"POST /v1/keys", `{"account":"c","secret":"hunter2"}`, 201, `"secret":"hunter2"`},
		{"POST /v1/keys", `{"account":"c","secret":"hunter2"}`, 200, `"status":"active"`},
		{"POST /v1/keys", `{"account":"a/b","secret":"hunter2"}`, 409, "already key"},
		{"POST /v1/keys", `{"account":"hunter2","secret":"c"}`, 404, "does not exist"},
		{"POST /v1/keys", `{"acount":"c","secret":"hunter2"}`, 422, "unexpected property"},
		{"POST /v1/keys", `{"account":"c","secret":"hunter2",}`, 400, "invalid character"},
		{"DELETE /v1/keys/hunter2", "", 404, "not a key's id"},
		{"POST /v1/keys/import", `{"keys":[{"account":"a/b","secret":"x"},{"account":"c"}]}`, 422, `"location":"rows[1]"`},
		{"POST /v1/keys/import", `{"keys":[{"account":"c","secret":["hunter2"]}]}`, 422, "/keys/0/secret: the value has the wrong type"},
		{"POST /v1/accounts/import", `{"accounts":[{"id":"c","time_zone":"UTC"}]}`, 422, "/accounts/0/time_zone: unknown"},
		{"POST /v1/keys/import", `{"keys":[` + strings.Repeat("{},", 1_000_000) + `{}]}`, 422, "at most 1000000 rows"},
		{"POST /v1/accounts/import", `{"accounts":[{"id":"c"},{"id":"` + strings.Repeat("c", 70_000) + `"}]}`, 422, "/accounts/1: a row has at most 64 KiB"},
		{"GET /v1/keys?account=a%2Fb", "", 200, `{"keys":[]}`},

		{"GET /v1/usage?acount=c", "", 422, "unknown query parameter"},
		{"GET /v1/usage?from=1/2/2026", "", 422, "give a date"},
		{"GET /v1/usage?to=9999-01-01", "", 422, "1970 to 2200"},
		{"GET /v1/usage?tz=Mars", "", 422, "IANA"},
		{"GET /v1/usage?meter=nope", "", 422, "unknown meter"},
		{"GET /v1/usage?limit=1&after=1", "", 422, "next of an earlier page"},
		{"GET /v1/usage?group_by=key&top=5&limit=1", "", 422, "top gives one page"},
		{"GET /v1/nope", "", 404, "no such call"},
		{"PATCH /v1/keys", "", 405, "Allow"},
		{"GET /metrics", "", 200, "weir_enforcer_admitted_total 0"},
	} {
		method, path, _ := strings.Cut(step.call, " ")
		got := w.Admin(method, path, step.body)
		if got.Status != step.status || !strings.Contains(got.Body, step.want) {
			t.Errorf("%s: got %d %.300s, want %d with %s", step.call, got.Status, got.Body, step.status, step.want)
		}
		if got.Status >= 400 && (got.Header.Get("Content-Type") != "application/problem+json" || strings.Contains(got.Body, "hunter2")) {
			t.Errorf("%s: not a problem, or one with a secret: %s", step.call, got.Body)
		}
	}
}

func TestUsage(t *testing.T) {
	w := servicetest.Up(t, servicetest.Config(t, policy), zerolog.Nop())
	usageFollowsTheAccountsCalendar(t, w)
	pagesHoldWhileEventsArrive(t, w)
}

func pagesHoldWhileEventsArrive(t *testing.T, w *servicetest.Weir) {
	const query = "/v1/usage?meter=outside_events&group_by=account,type&window=month&from=2026-01-01"
	arrive := func(account string) {
		event := fmt.Sprintf(`{"specversion":"1.0","source":"s","id":%q,"subject":%[1]q,"type":"job"}`, account)
		expect.Equal(t, "sending an event", w.Admin(http.MethodPost, "/v1/events", event).Status, http.StatusAccepted)
		expect.Eventually(t, "it is counted", func() bool { return strings.Contains(w.Admin(http.MethodGet, query, "").Body, `"`+account+`"`) })
	}
	for _, account := range []string{"m", "n's, 100%", "o"} {
		arrive(account)
	}
	var seen []string
	for after := ""; len(seen) < 5; arrive(fmt.Sprint("a", len(seen))) {
		var page queryapi.Usage
		got := w.Admin(http.MethodGet, query+"&limit=1&after="+after, "")
		if json.Unmarshal([]byte(got.Body), &page) != nil || len(page.Rows) != 1 {
			t.Fatalf("got %+v", got)
		}
		if seen, after = append(seen, page.Rows[0].Group["account"]), page.Next; after == "" {
			break
		}
	}
	expect.Equal(t, "the pages", strings.Join(seen, "|"), "m|n's, 100%|o")
}

func usageFollowsTheAccountsCalendar(t *testing.T, w *servicetest.Weir) {
	w.Admin(http.MethodPut, "/v1/accounts/acme", `{"plan":"pro","timezone":"Asia/Seoul","anchor":"2026-01-15"}`)
	w.Admin(http.MethodPost, "/v1/keys", `{"account":"acme","secret":"k"}`)
	w.Get("/dear", "k")
	w.Get("/cheap", "k")
	usage := func(query string) []queryapi.UsageRow {
		var u queryapi.Usage
		if got := w.Admin(http.MethodGet, "/v1/usage?"+query, ""); got.Status != http.StatusOK || json.Unmarshal([]byte(got.Body), &u) != nil {
			t.Fatalf("%s: %+v", query, got)
		}
		return u.Rows
	}
	expect.Eventually(t, "the ledger has both requests", func() bool { return usage("meter=cu&from=2026-01-01")[0].Value == "26" })
	if rows := usage("meter=cu&from=2026-01-01&group_by=account,route&group_by=status&filter=route:GET+/dear"); len(rows) != 1 ||
		rows[0].Value != "25" || len(rows[0].Group) != 3 || rows[0].Group["account"] != "acme" {
		t.Errorf("grouped and filtered: %+v", rows)
	}
	for query, want := range map[string]string{
		"account=acme&to=2026-03-01":                         "2026-02-15T00:00:00+09:00 2026-03-01T00:00:00+09:00",
		"account=acme&to=2026-03-15":                         "2026-02-15T00:00:00+09:00 2026-03-15T00:00:00+09:00",
		"account=acme&tz=UTC&from=2026-03-01&to=2026-03-02":  "2026-03-01T00:00:00Z 2026-03-02T00:00:00Z",
		"account=unregistered&to=2026-03-20T10:00:00+02:00":  "2026-03-01T00:00:00Z 2026-03-20T08:00:00Z",
		"tz=America/Sao_Paulo&from=2018-11-04&to=2018-11-05": "2018-11-04T01:00:00-02:00 2018-11-05T00:00:00-02:00",
	} {
		if row := usage(query)[0]; row.Start.Format(time.RFC3339)+" "+row.End.Format(time.RFC3339) != want || row.Value != "0" {
			t.Errorf("%s: got %+v, want %s", query, row, want)
		}
	}
}
