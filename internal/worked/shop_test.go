package worked

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weirmeter/weir/internal/api/queryapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
	"github.com/weirmeter/weir/internal/watch"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

const webhookSecret = "whsec_b25seSBmb3IgdGVzdHMgb2Ygd2ViaG9va3M="

// A shop is `weir up` with an example's policy, in front of an upstream, and with a receiver of webhooks.
type shop struct {
	*servicetest.Weir
	t      *testing.T
	config service.Config
	source string
	log    expect.Log

	mu       sync.Mutex
	received map[string]string // by id, a line for each webhook
}

func open(t *testing.T, example string, upstream http.HandlerFunc) *shop {
	source, err := os.ReadFile("../../examples/" + example + ".yaml")
	expect.NoError(t, err)
	s := &shop{t: t, source: string(source), config: servicetest.Config(t, string(source)), received: map[string]string{}}
	backend, receiver := httptest.NewServer(upstream), httptest.NewServer(http.HandlerFunc(s.receive))
	t.Cleanup(backend.Close)
	t.Cleanup(receiver.Close)
	s.config.Upstream = backend.URL
	s.config.Webhooks.URL, s.config.Webhooks.Secret = receiver.URL, webhookSecret
	s.config.Webhooks.Alerts = watch.Alerts{Thresholds: []int{80, 100}, LowCredits: 20}
	s.start()
	return s
}

func (s *shop) start() { s.Weir = servicetest.Up(s.t, s.config, zerolog.New(&s.log)) }

func (s *shop) receive(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret)
	var hook struct {
		Type string
		Data struct {
			Account, Name string
			LastTopUp     string `json:"last_top_up"`
			Threshold     json.Number
		}
	}
	if err := verifier.Verify(body, r.Header); err != nil || json.Unmarshal(body, &hook) != nil {
		s.t.Errorf("a bad webhook (%v): %s", err, body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := hook.Data
	s.received[r.Header.Get("Webhook-Id")] = strings.TrimSpace(fmt.Sprint(d.Account, " ", hook.Type, " ", d.Name, d.LastTopUp, " ", d.Threshold))
}

// hears waits until the webhooks are just these.
func (s *shop) hears(want ...string) {
	s.t.Helper()
	var got []string
	defer func() { s.t.Log("webhooks:", got) }()
	slices.Sort(want)
	expect.Eventually(s.t, fmt.Sprint("the webhooks are ", want), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		got = got[:0]
		for _, line := range s.received {
			got = append(got, line)
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func (s *shop) weir(args ...string) string {
	s.t.Helper()
	var out strings.Builder
	if status := cli.Main(append(args, "--api", s.API, "--data", s.config.Data), nil, &out, &out); status != 0 {
		s.t.Fatalf("weir %v: %s", args, &out)
	}
	return out.String()
}

func get[T any](s *shop, path string) (answer T) {
	s.t.Helper()
	r := s.Admin("GET", path, "")
	if err := json.Unmarshal([]byte(r.Body), &answer); err != nil || r.Status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", path, r.Status, r.Body)
	}
	return answer
}

// customer registers an account, and returns the secret of its key.
func (s *shop) customer(id, terms string) string {
	secret := "secret-of-" + id + "-0123456789"
	expect.Equal(s.t, "account", s.Admin("PUT", "/v1/accounts/"+id, terms).Status, http.StatusCreated)
	expect.Equal(s.t, "key", s.Admin("POST", "/v1/keys", fmt.Sprintf(`{"account": %q, "secret": %q}`, id, secret)).Status, http.StatusCreated)
	return secret
}

// uses waits until the quota view gives a limit that use.
func (s *shop) uses(account, limit, want string) {
	s.t.Helper()
	expect.Eventually(s.t, fmt.Sprint(account, " has used ", want, " of ", limit), func() bool {
		var view queryapi.AccountQuota
		_ = json.Unmarshal([]byte(s.Admin("GET", "/v1/accounts/"+account+"/quota", "").Body), &view) // 503 until the reconciler is up
		return slices.ContainsFunc(view.Limits, func(l queryapi.Standing) bool { return l.Name == limit && l.Used == want })
	})
}

// metered waits until the usage query gives a meter that quantity, and returns the statement's line for it.
func (s *shop) metered(account, meter, want string) billing.Line {
	s.t.Helper()
	expect.Eventually(s.t, fmt.Sprint(account, " has ", want, " ", meter, " in the ledger"), func() bool {
		return get[struct{ Rows []struct{ Value string } }](s, "/v1/usage?meter="+meter+"&account="+account).Rows[0].Value == want
	})
	for _, l := range s.statement(account).Lines {
		if l.Meter == meter {
			expect.Equal(s.t, "the statement's "+meter, l.Quantity, want)
			return l
		}
	}
	s.t.Fatalf("%s has no line for %s", account, meter)
	return billing.Line{}
}

func (s *shop) statement(account string) billing.Statement {
	return get[billing.Statement](s, "/v1/accounts/"+account+"/statement")
}
