package ingestapi_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const meteredPolicy = `
plans:
  free: {limits: [{name: tokens, meter: tokens, max: 100, per: month}]}
meters:
  jobs: {event: job}
  tokens: {event: job, sum: n, group_by: [model]}
`

type weir struct {
	*servicetest.Weir
	t testing.TB
}

func (w weir) want(status int, method, path, body string) string {
	w.t.Helper()
	answer := w.Admin(method, path, body)
	if answer.Status != status {
		w.t.Fatalf("%s %s: status %d, want %d: %s", method, path, answer.Status, status, answer.Body)
	}
	return answer.Body
}

func (w weir) send(status int, batch ...string) string {
	w.t.Helper()
	return w.want(status, http.MethodPost, "/v1/events", "["+strings.Join(batch, ",")+"]")
}

// counts waits until a usage query's rows have these values.
func (w weir) counts(query, want string) {
	w.t.Helper()
	expect.Eventually(w.t, query+" gives "+want, func() bool {
		var usage queryapi.Usage
		expect.NoError(w.t, json.Unmarshal([]byte(w.want(http.StatusOK, http.MethodGet, "/v1/usage?from=2020-01-01&to=2090-01-01&"+query, "")), &usage))
		var values []string
		for _, row := range usage.Rows {
			values = append(values, row.Group["model"]+row.Value)
		}
		return strings.TrimSpace(strings.Join(values, " ")+" "+usage.Next) == want
	})
}

// run runs a command line, split at spaces.
func (w weir) run(line, stdin string) string {
	w.t.Helper()
	var out strings.Builder
	if cli.Main(append(strings.Fields(line), "--api", w.API, "--admin-token", w.AdminToken), strings.NewReader(stdin), &out, &out) != 0 {
		w.t.Fatalf("weir %s: %s", line, &out)
	}
	return out.String()
}

// job is an event whose source is its account.
func job(account, id, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","type":"job","source":%q,"subject":%[1]q,"id":%q,"data":{%s}}`, account, id, data)
}

func TestEvents(t *testing.T) {
	config := servicetest.Config(t, meteredPolicy)
	running := servicetest.Up(t, config, zerolog.Nop())
	t.Run("a frozen month takes no events and no voids", func(t *testing.T) { frozenMonth(t, weir{running, t}, config.ClickHouse) })
	for name, test := range map[string]func(*testing.T, weir){
		"a batch sent again with one more":      batchSentAgain,
		"one id with different data":            firstOfAnIDCounts,
		"a bad event refuses its batch":         badEventRefusesItsBatch,
		"decimals are exact":                    decimalsAreExact,
		"a new meter covers unmetered events":   newMeterCoversThePast,
		"the official client in every mode":     officialClient,
		"events take quota and voids return it": voidsGiveQuotaBack,
		"an import is safe to run twice":        importTwice,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, weir{running, t})
		})
	}
}

// frozenMonth freezes a month as a shorter retention once would have.
func frozenMonth(t *testing.T, w weir, dsn string) {
	old := func(id string) string {
		return strings.Replace(job("frozen", id, ""), `"id"`, `"time":"`+time.Now().AddDate(0, -6, 0).Format(time.RFC3339)+`","id"`, 1)
	}
	w.send(http.StatusAccepted, old("a"))
	w.counts("meter=jobs&account=frozen", "1")
	l := openLedger(t, dsn)
	expect.NoError(t, l.Expire(t.Context(), time.Now().AddDate(0, -4, 0), meters(t)))
	expect.Contains(t, "the answer", w.send(http.StatusUnprocessableEntity, old("b")), "retention")
	w.want(http.StatusUnprocessableEntity, http.MethodPost, "/v1/voids", `{"source":"frozen","id":"a","reason":"r"}`)
	// The other tests define meters, and ask about all time.
	expect.NoError(t, connect(t, dsn).Exec(t.Context(), "TRUNCATE TABLE seals"))
}

func meters(t testing.TB) map[string]*policy.Meter {
	p, err := policy.Parse("policy", []byte(meteredPolicy))
	expect.NoError(t, err)
	return p.Meters
}

func openLedger(t testing.TB, dsn string) *ledger.Ledger {
	l, err := ledger.Open(t.Context(), dsn, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func connect(t testing.TB, dsn string) clickhouse.Conn {
	options, err := clickhouse.ParseDSN(dsn)
	expect.NoError(t, err)
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func batchSentAgain(_ *testing.T, w weir) {
	a, b, c := job("again", "a", ""), job("again", "b", ""), job("again", "c", "")
	w.send(http.StatusAccepted, a, b)
	w.counts("meter=jobs&account=again", "2")
	w.send(http.StatusAccepted, a, b, c)
	w.counts("meter=jobs&account=again", "3")
}

func firstOfAnIDCounts(_ *testing.T, w weir) {
	w.send(http.StatusAccepted, job("first", "a", `"n":1,"model":"s"`), job("first", "a", `"n":50,"model":"l"`))
	w.send(http.StatusAccepted, job("first", "a", `"n":70,"model":"l"`), job("first", "b", `"n":2`), job("first", "c", `"n":4,"model":"l"`))
	w.counts("meter=tokens&account=first", "7")
	w.counts("meter=tokens&account=first&group_by=model", "2 l4 s1")
	w.counts("meter=tokens&account=first&filter=model:s", "1")
	w.counts("meter=tokens&account=first&group_by=model&top=2", "l4 2")
}

func badEventRefusesItsBatch(t *testing.T, w weir) {
	good := job("bad", "good", `"n":1`)
	for bad, cause := range map[string]string{
		job("bad", "b", `"n":"NaN"`): "field n, which is not a number",
		strings.Replace(job("bad", "b", ""), `"id"`, `"time":"last week","id"`, 1):            "not an RFC 3339 time",
		strings.Replace(job("bad", "b", ""), `"id"`, `"time":"2001-01-01T00:00:00Z","id"`, 1): "retention",
	} {
		answer := w.send(http.StatusUnprocessableEntity, good, bad)
		expect.Contains(t, "the answer", answer, `index 1, with the id \"b\"`)
		expect.Contains(t, "the answer", answer, cause)
	}
	w.send(http.StatusAccepted, job("bad", "good", `"n":2`))
	w.counts("meter=tokens&account=bad", "2")
	w.counts("meter=jobs&account=bad", "1")
}

func decimalsAreExact(_ *testing.T, w weir) {
	w.send(http.StatusAccepted, job("exact", "a", `"n":0.1`), job("exact", "b", `"n":"0.2"`))
	w.counts("meter=tokens&account=exact", "0.3")
}

func newMeterCoversThePast(t *testing.T, w weir) {
	event := strings.Replace(job("new", "a", `"bytes":12`), `"job"`, `"upload"`, 1)
	expect.Contains(t, "the answer", w.send(http.StatusAccepted, event), `"unmetered":["upload"]`)
	expect.Eventually(t, "the type is reported", func() bool { return strings.Contains(w.run("meters", ""), `type "upload". Stored events of it: 1.`) })
	w.want(http.StatusUnprocessableEntity, http.MethodGet, "/v1/usage?meter=stored", "")
	w.want(http.StatusOK, http.MethodPut, "/v1/policy", meteredPolicy+"  stored: {event: upload, sum: bytes}\n")
	w.counts("meter=stored", "12")
	expect.Contains(t, "the meters", w.want(http.StatusOK, http.MethodGet, "/v1/meters", ""), `"unmetered":[]`)
}

func officialClient(t *testing.T, w weir) {
	url, bearer := "http://"+w.API+"/v1/events", "Bearer "+w.AdminToken
	client, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(url), cloudevents.WithHeader("Authorization", bearer))
	expect.NoError(t, err)
	event := func(id string, data any) cloudevents.Event {
		e := cloudevents.NewEvent()
		e.SetID(id)
		e.SetSource("https://example.com/sdk")
		e.SetType("job")
		e.SetSubject("sdk")
		if data != nil {
			expect.NoError(t, e.SetData(cloudevents.ApplicationJSON, data))
		}
		return e
	}
	for i, ctx := range []context.Context{cloudevents.WithEncodingBinary(t.Context()), cloudevents.WithEncodingStructured(t.Context())} {
		for _, e := range []cloudevents.Event{event(fmt.Sprint(i), map[string]int{"n": 1 << i}), event("empty", nil), event("bytes", []byte(`{"n":4}`))} {
			if result := client.Send(ctx, e); !cloudevents.IsACK(result) {
				t.Fatal(result)
			}
		}
	}
	request, err := cehttp.NewHTTPRequestFromEvents(t.Context(), url, []cloudevents.Event{event("0", nil), event("batch", []byte(`{"n":8}`))})
	expect.NoError(t, err)
	request.Header.Set("Authorization", bearer)
	response, err := http.DefaultClient.Do(request)
	expect.NoError(t, err)
	expect.NoError(t, response.Body.Close())
	w.counts("meter=tokens&account=sdk", "15")
	w.counts("meter=jobs&account=sdk", "5")
}

func voidsGiveQuotaBack(t *testing.T, w weir) {
	w.want(http.StatusCreated, http.MethodPut, "/v1/accounts/quota", `{"plan":"free"}`)
	w.want(http.StatusCreated, http.MethodPost, "/v1/keys", `{"account":"quota","secret":"a-secret-for-the-quota"}`)
	answers := func(status int) {
		t.Helper()
		expect.Eventually(t, fmt.Sprint("a request gets ", status), func() bool { return w.Get("/", "a-secret-for-the-quota").Status == status })
	}
	w.send(http.StatusAccepted, job("quota", "a", `"n":60`), job("quota", "b", `"n":60`))
	answers(http.StatusTooManyRequests)

	one := `{"source":"quota","id":"a","reason":"a test run"}`
	expect.Contains(t, "the void", w.want(http.StatusCreated, http.MethodPost, "/v1/voids", one), `"events":1`)
	w.want(http.StatusOK, http.MethodPost, "/v1/voids", one)
	w.counts("meter=tokens&account=quota", "60")
	answers(http.StatusOK)

	from, to := time.Now().AddDate(0, 0, -2).Format(time.DateOnly), time.Now().AddDate(0, 0, 2).Format(time.DateOnly)
	expect.Contains(t, "the void", w.run("void --account quota --reason outage --void-id v --tz UTC --from "+from+" --to "+to, ""), "The void v")
	w.counts("meter=requests&account=quota", "0")
	w.send(http.StatusAccepted, job("quota", "late", `"n":101`))
	w.counts("meter=tokens&account=quota", "101")
	answers(http.StatusTooManyRequests)
	expect.Contains(t, "the trail", w.run("voids --account quota -o csv", ""), "quota,event a of quota,,1,a test run")

	for body, status := range map[string]int{
		`{"source":"quota","id":"none","reason":"r"}`:               http.StatusNotFound,
		`{"source":"quota","id":"late","reason":"r","void_id":"v"}`: http.StatusConflict,
		`{"source":"quota","id":"late"}`:                            http.StatusUnprocessableEntity,
		`{"account":"quota","reason":"r"}`:                          http.StatusUnprocessableEntity,
	} {
		w.want(status, http.MethodPost, "/v1/voids", body)
	}
}

func importTwice(t *testing.T, w weir) {
	row := "file," + time.Now().Format(time.RFC3339) + ",2\n"
	for _, file := range []string{row + row, row + row + strings.Replace(row, ",2\n", ",3\n", 1)} {
		expect.Contains(t, "the import", w.run("events import - --type job", "Account,Time,N\n"+file), "Imported")
	}
	w.counts("meter=tokens&account=file", "7")
}

var storedEvents = flag.Int("stored", 20_000_000, "how many outside events the ledger holds before the benchmark")

// BenchmarkCloudEvents times a million events, in batches over HTTP, until the ledger has them. Their ids are random.
// The first batch after a start loads the stored ids, and is reported apart.
func BenchmarkCloudEvents(b *testing.B) {
	const senders, batches, size = 4, 250, 1000
	config := servicetest.Config(b, meteredPolicy)
	w := weir{servicetest.Up(b, config, zerolog.Nop()), b}
	conn := connect(b, config.ClickHouse)
	expect.NoError(b, conn.Exec(b.Context(), fmt.Sprintf(`INSERT INTO outside_rows (time, batch, digest, digest_rest, source, id, type, account)
		SELECT now() - 86400 * 30 + intDiv(number * 86400 * 29, %d), number, rand64(1), rand64(2), 's', hex(rand64(3)), 'old', toString(number %% 10000)
		FROM numbers(%[1]d)`, *storedEvents)))

	// A ledger that grew to this size would have rolled up and merged those rows long ago.
	expect.NoError(b, openLedger(b, config.ClickHouse).RollUp(b.Context(), slices.Collect(maps.Values(meters(b)))...))
	number := func(query string) (n uint64) {
		expect.NoError(b, conn.QueryRow(b.Context(), query).Scan(&n))
		return n
	}
	for number("SELECT count() FROM system.merges") > 0 {
		time.Sleep(time.Second)
	}

	r, total := rand.New(rand.NewPCG(1, 2)), 0
	body := func() string {
		events := make([]string, size)
		for j := range events {
			events[j] = job(fmt.Sprint("account-", r.IntN(10_000)), fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()), fmt.Sprintf(`"n":%d,"model":"small"`, r.IntN(5000)))
		}
		return strings.Join(events, ",")
	}
	await := func(more int) {
		total += more
		expect.Eventually(b, "the events are stored", func() bool {
			return strings.Contains(w.want(http.StatusOK, http.MethodGet, "/metrics", ""), fmt.Sprintf("weir_ingest_outside_events_total %g\n", float64(total)))
		})
	}
	start := time.Now()
	w.send(http.StatusAccepted, body())
	await(size)
	first := time.Since(start)

	const rowsRead = "SELECT sum(value) FROM system.events WHERE event = 'SelectedRows'"
	readBefore := number(rowsRead)
	for b.Loop() {
		b.StopTimer()
		var bodies [senders][batches]string
		for i := range senders * batches {
			bodies[i%senders][i/senders] = body()
		}
		b.StartTimer()
		var sending sync.WaitGroup
		for i := range senders {
			sending.Go(func() {
				for _, body := range bodies[i] {
					w.send(http.StatusAccepted, body)
				}
			})
		}
		sending.Wait()
		await(senders * batches * size)
	}
	timed := float64(total - size)
	b.ReportMetric(timed/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(number(rowsRead)-readBefore)/timed, "rows-read/event")
	b.ReportMetric(first.Seconds(), "first-batch-s")
}
