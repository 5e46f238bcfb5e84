package backup_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const policy = `
meters:
  tokens: {event: completion, sum: tokens, group_by: [model]}
plans:
  pro:
    limits:
      - {name: calls, requests: 1000000, per: month}
      - {name: words, meter: tokens, max: 1000000, per: month}
    price: {currency: USD, base: 10, charges: [{meter: tokens, unit: 0.01}]}
  prepaid:
    prepaid: [requests]
`

// A site is a running Weir, with its own ways into the servers.
type site struct {
	*servicetest.Weir
	t        *testing.T
	config   service.Config
	bus      *bus.Bus
	ledger   *ledger.Ledger
	warnings expect.Log
}

func up(t *testing.T, c service.Config) *site {
	c.NATSListen, c.Upstream = "127.0.0.1:0", upstream(t)
	s := &site{t: t, config: c}
	s.Weir = servicetest.Up(t, c, zerolog.New(&s.warnings).Level(zerolog.WarnLevel))
	var err error
	s.bus, err = bus.Connect(context.Background(), bus.Options{URL: s.NATS, Token: s.NATSToken})
	expect.NoError(t, err)
	t.Cleanup(s.bus.Close)
	s.ledger, err = ledger.Open(context.Background(), c.ClickHouse, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = s.ledger.Close() })
	return s
}

func upstream(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(3 * time.Second)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// weir runs a command line, split at spaces, and returns all that it printed, which must match want.
func weir(t *testing.T, line string, status int, want string) string {
	t.Helper()
	var out expect.Log
	if got := cli.Main(strings.Fields(line), nil, &out, &out); got != status || !regexp.MustCompile(want).MatchString(out.String()) {
		t.Fatalf("weir %s: status %d, want %d and %s:\n%s", line, got, status, want, &out)
	}
	return out.String()
}

func (s *site) weir(line string, status int, want string) string {
	s.t.Helper()
	return weir(s.t, line+" --data "+s.config.Data, status, want)
}

func restoreLine(file string, c service.Config) string {
	return "restore " + file + " --data " + c.Data + " --clickhouse " + c.ClickHouse
}

func restored(t *testing.T, file string, c service.Config) *site {
	weir(t, restoreLine(file, c), 0, "Restored")
	s := up(t, c)
	store, err := s.bus.Billing(t.Context())
	expect.NoError(t, err)
	mark, _, err := store.Get(t.Context(), "stripe.restored")
	expect.NoError(t, err)
	expect.Contains(t, "the mark for Stripe", string(mark), `"version":1`)
	return s
}

// exec runs SQL in the ledger's database.
func (s *site) exec(statement string) {
	options, err := clickhouse.ParseDSN(s.config.ClickHouse)
	expect.NoError(s.t, err)
	db := clickhouse.OpenDB(options)
	defer db.Close()
	_, err = db.Exec(statement)
	expect.NoError(s.t, err)
}

// must makes a call that has to succeed.
func (s *site) must(method, path, body string) string {
	s.t.Helper()
	r := s.Admin(method, path, body)
	if r.Status/100 != 2 {
		s.t.Fatalf("%s %s: %d %s", method, path, r.Status, r.Body)
	}
	return r.Body
}

// register makes an account whose key is secret-of-ID.
func (s *site) register(id, plan string) {
	s.must("PUT", "/v1/accounts/"+id, fmt.Sprintf(`{"plan":%q}`, plan))
	s.must("POST", "/v1/keys/import", fmt.Sprintf(`{"keys":[{"account":%q,"secret":"secret-of-%[1]s"}]}`, id))
}

// publish goes round the API, which takes no event that is past retention.
func (s *site) publish(id string, at time.Time, tokens string) error {
	return ledger.PublishEvents(s.t.Context(), s.bus, []cloudevent.Event{{
		Source: "worker", ID: id, Type: "completion", Account: "acme", Time: at,
		Fields: []events.Field{{Name: "model", Value: "petit modèle"}, {Name: "tokens", Value: tokens}},
	}})
}

// send stores an outside event of acme, and waits for the ledger.
func (s *site) send(id string, at time.Time, tokens string) {
	s.t.Helper()
	expect.NoError(s.t, s.publish(id, at, tokens))
	expect.NoError(s.t, s.bus.AwaitOutside(s.t.Context()))
}

// total returns a meter's value for an account over all time.
func (s *site) total(meter, account string) string {
	s.t.Helper()
	body := s.must("GET", "/v1/usage?from=2020-01-01&to=2099-01-01&meter="+meter+"&account="+account, "")
	return regexp.MustCompile(`"value":"([^"]*)"`).FindStringSubmatch(body)[1]
}
