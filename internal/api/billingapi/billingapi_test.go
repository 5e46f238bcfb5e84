package billingapi_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const policy = `
meters: {jobs: {event: job}}
routes: [{match: /work, cu: 7}]
plans:
  pro:
    limits: [{name: monthly, cu: 1000, per: month}]
    price: {currency: USD, charges: [{meter: cu, unit: 0.5}]}
  batch:
    price: {currency: USD, charges: [{meter: jobs, graduated: [{up_to: 100, unit: 1}, {unit: 0.50}]}]}
`

type weir struct {
	*servicetest.Weir
	t *testing.T
}

func (w weir) call(method, path, body string, result any) string {
	w.t.Helper()
	r := w.Admin(method, path, body)
	if r.Status/100 != 2 {
		w.t.Fatalf("%s %s: %d %s", method, path, r.Status, r.Body)
	}
	if result != nil {
		expect.NoError(w.t, json.Unmarshal([]byte(r.Body), result))
	}
	return r.Body
}

func (w weir) statement(account, period string) (s billing.Statement) {
	w.call(http.MethodGet, "/v1/accounts/"+account+"/statement?period="+period, "", &s)
	return s
}

func (w weir) command(status int, args ...string) string {
	var out strings.Builder
	got := cli.Main(append(args, "--api", w.API, "--admin-token", w.AdminToken), nil, &out, &out)
	expect.Equal(w.t, fmt.Sprint("the status of ", args, out.String()), got, status)
	return out.String()
}

func TestBilling(t *testing.T) {
	up := servicetest.Up(t, servicetest.Config(t, policy), zerolog.Nop())
	t.Run("every view gives one quantity", func(t *testing.T) { oneQuantity(t, weir{up, t}) })
	t.Run("voids and late events", func(t *testing.T) { corrections(t, weir{up, t}) })
	t.Run("refusals", func(t *testing.T) {
		for call, want := range map[string]int{
			"GET /v1/accounts/nobody/statement":                     404,
			"GET /v1/accounts/acme/statement?period=2026-13":        422,
			"POST /v1/accounts/acme/statement/close":                422,
			"POST /v1/accounts/acme/statement/close?period=2099-01": 409,
			"GET /v1/exports/usage?period=June":                     422,
			"GET /v1/exports/focus?format=xml":                      422,
			"POST /v1/push/stripe":                                  409,
		} {
			method, path, _ := strings.Cut(call, " ")
			expect.Equal(t, call, up.Admin(method, path, "").Status, want)
		}
	})
}

func oneQuantity(t *testing.T, w weir) {
	// The anchor keeps the end of the period well away.
	anchor := time.Now().UTC().AddDate(0, 0, -10).Format(time.DateOnly)
	w.call(http.MethodPut, "/v1/accounts/acme", `{"plan": "pro", "anchor": "`+anchor+`"}`, nil)
	var key struct{ Secret string }
	w.call(http.MethodPost, "/v1/keys", `{"account": "acme"}`, &key)
	for range 6 {
		expect.Equal(t, "a request", w.Get("/work", key.Secret).Status, http.StatusOK)
	}
	expect.Eventually(t, "the statement and the quota have every request", func() bool {
		return w.statement("acme", "").Lines[0].Quantity == "42" &&
			strings.Contains(w.call(http.MethodGet, "/v1/accounts/acme/quota", "", nil), `"used":"42"`)
	})
	s := w.statement("acme", "")
	var usage queryapi.Usage
	w.call(http.MethodGet, s.Lines[0].Query, "", &usage)
	expect.Equal(t, "the line's query", usage.Rows[0].Value, "42")
	expect.Contains(t, "weir statement", w.command(0, "statement", "acme"), "42 at 0.5 = 21")

	for name, column := range map[string]string{"usage": "quantity", "quota": "used", "statements": "quantity", "focus": "ConsumedQuantity"} {
		file := func(format string) []byte {
			path := filepath.Join(t.TempDir(), "export."+format)
			w.command(0, "export", name, "--period", s.Period, "--out", path)
			content, err := os.ReadFile(path)
			expect.NoError(t, err)
			return content
		}
		rows, err := csv.NewReader(bytes.NewReader(file("csv"))).ReadAll()
		expect.NoError(t, err)
		last, at := len(rows)-2, slices.Index(rows[0], column) // Of usage, cu comes last.
		expect.Equal(t, name+" as CSV", rows[last+1][at], "42")

		var object map[string]string
		expect.NoError(t, json.Unmarshal(bytes.Split(file("jsonl"), []byte("\n"))[last], &object))
		expect.Equal(t, name+" as JSON Lines", object[column], "42")

		records := make([]parquet.Row, last+1)
		n, _ := parquet.NewReader(bytes.NewReader(file("parquet"))).ReadRows(records)
		expect.Equal(t, name+" rows in Parquet", n, last+1)
		expect.Equal(t, name+" as Parquet", fmt.Sprintf("%x", records[last][at].ByteArray()), "000000000000000246ddf97976680000") // 42e18
	}
	expect.Equal(t, "quotas of a later period", strings.Count(w.command(0, "export", "quota", "--period", "2099-01"), "\n"), 1)
}

func corrections(t *testing.T, w weir) {
	year, month, _ := time.Now().UTC().Date()
	start := time.Date(year, month-2, 1, 0, 0, 0, 0, time.UTC)
	period, next := start.Format("2006-01"), start.AddDate(0, 1, 0).Format("2006-01")
	send := func(from, to int) {
		var batch []string
		for id := from; id < to; id++ {
			batch = append(batch, fmt.Sprintf(`{"specversion": "1.0", "source": "s", "id": "%d", "type": "job", "subject": "lab", "time": %q}`,
				id, start.Add(time.Hour).Format(time.RFC3339)))
		}
		w.call(http.MethodPost, "/v1/events", "["+strings.Join(batch, ",")+"]", nil)
	}
	void := func(id int) {
		w.call(http.MethodPost, "/v1/voids", fmt.Sprintf(`{"source": "s", "id": "%d", "reason": "a test job"}`, id), nil)
	}
	closing := func(period string) string {
		return w.call(http.MethodPost, "/v1/accounts/lab/statement/close?period="+period, "", nil)
	}
	w.call(http.MethodPut, "/v1/accounts/lab", `{"plan": "batch"}`, nil)
	send(0, 101)
	void(100)
	closed := closing(period)
	expect.Equal(t, "101 events, one voided", w.statement("lab", period).Total, "100.00")
	expect.Contains(t, "the trail of voids", w.call(http.MethodGet, "/v1/voids", "", nil), "a test job")

	void(0)
	void(1)
	expect.Contains(t, "the next statement", w.command(0, "statement", "close", "lab", "--period", next), "Adjustment for "+period)
	expect.Equal(t, "its total", w.statement("lab", next).Total, "-2.00")
	expect.Equal(t, "closing again", closing(period), closed)

	send(200, 205)
	expect.Eventually(t, "late events are on the current statement", func() bool { return w.statement("lab", "").Total == "3.50" })
}
