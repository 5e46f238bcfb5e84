package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

// usage is an account's three built-in meters.
type usage struct{ requests, refused, cu int64 }

func (u usage) plus(v usage) usage {
	return usage{u.requests + v.requests, u.refused + v.refused, u.cu + v.cu}
}

// A site is a running Weir as its operator sees it, with the clients' own count of what they used.
type site struct {
	t             testing.TB
	ingest, query *process
	edges         []*process

	mu       sync.Mutex
	counted  map[string]usage
	accounts int
}

// up runs `weir up`, which is then the site's ingest, query and only edge.
func up(t testing.TB, args ...string) *site {
	t.Helper()
	p := launch(t, "weir", append([]string{"up"}, args...)...).ready()
	return &site{t: t, ingest: p, query: p, edges: []*process{p}, counted: map[string]usage{}}
}

// upWith runs `weir up` on a policy file, with a database on the shared ClickHouse.
func upWith(t testing.TB, policyFile string) *site {
	t.Helper()
	path, err := filepath.Abs(policyFile)
	expect.NoError(t, err)
	return up(t, "--policy", path, "--upstream", startUpstream(t), "--clickhouse", chdbtest.DSN(t))
}

func writePolicy(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// admin makes a call that must succeed. Like an operator, it tries again after a 503.
func (p *process) admin(r request) (answer response) {
	p.t.Helper()
	r.bearer = adminToken
	p.await(r.path+" is available", func() bool {
		var err error
		answer, err = r.send(p.api)
		return err == nil && answer.status != http.StatusServiceUnavailable
	})
	if answer.status >= 300 {
		p.t.Fatalf("%s: %d %s", r.path, answer.status, answer.body)
	}
	return answer
}

func (s *site) setPolicy(text string) {
	s.t.Helper()
	s.ingest.admin(request{method: http.MethodPut, path: "/v1/policy", body: text, header: headers{"Content-Type": "application/yaml"}})
}

func (s *site) setAccount(id, terms string) {
	s.t.Helper()
	s.ingest.admin(request{method: http.MethodPut, path: "/v1/accounts/" + id, body: terms})
}

// noonZone is a zone where it is about noon, so that no day or month ends during a test.
var noonZone = fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)

// A caller uses one key, or none, and counts what it is given.
type caller struct {
	site                   *site
	account, keyID, secret string
}

// newCaller makes an account on a plan, with any overrides given as the members of a JSON object, and one key.
func (s *site) newCaller(plan, overrides string) *caller {
	s.t.Helper()
	s.accounts++
	account := fmt.Sprint("account-", s.accounts)
	s.setAccount(account, fmt.Sprintf(`{"plan": %q, "timezone": %q, "overrides": {%s}}`, plan, noonZone, overrides))
	return (&caller{site: s, account: account}).withNewKey()
}

func (c caller) withNewKey() *caller {
	t := c.site.t
	t.Helper()
	key := decode[struct{ ID, Secret string }](t, c.site.ingest.admin(request{path: "/v1/keys", body: fmt.Sprintf(`{"account": %q}`, c.account)}))
	c.keyID, c.secret = key.ID, key.Secret
	return &c
}

func (c *caller) revoke() {
	c.site.t.Helper()
	c.site.ingest.admin(request{method: http.MethodDelete, path: "/v1/keys/" + c.keyID})
}

// try sends one request through an edge. It is safe for concurrent use.
func (c *caller) try(edge *process, r request) (response, error) {
	r.bearer = c.secret
	answer, err := r.send(edge.proxy)
	switch {
	case answer.status == http.StatusTooManyRequests:
		c.count(usage{refused: 1})
	case answer.admitted() && (answer.status == http.StatusForbidden || answer.status >= 500):
		c.count(usage{requests: 1})
	case answer.admitted():
		c.count(usage{requests: 1, cu: r.cu})
	}
	return answer, err
}

func (c *caller) count(u usage) {
	c.site.mu.Lock()
	defer c.site.mu.Unlock()
	c.site.counted[c.account] = c.site.counted[c.account].plus(u)
}

func (c *caller) used() usage {
	c.site.mu.Lock()
	defer c.site.mu.Unlock()
	return c.site.counted[c.account]
}

// via is try for a client that tries again after a 503, which a busy machine can cause at any time.
func (c *caller) via(edge *process, r request) (answer response) {
	c.site.t.Helper()
	edge.await("the edge gives a verdict", func() bool {
		var err error
		answer, err = c.try(edge, r)
		expect.NoError(c.site.t, err)
		return answer.admitted() || answer.status != http.StatusServiceUnavailable
	})
	return answer
}

// send sends requests through the first edge, one after another.
func (c *caller) send(requests ...request) (answers []response) {
	c.site.t.Helper()
	for _, r := range requests {
		answers = append(answers, c.one(r))
	}
	return answers
}

func (c *caller) one(r request) response {
	c.site.t.Helper()
	return c.via(c.site.edges[0], r)
}

// ledger asks the API for each account's usage of the last and next weeks.
func (s *site) ledger() map[string]usage {
	s.t.Helper()
	totals := map[string]usage{}
	for meter, as := range map[string]func(int64) usage{
		"requests": func(n int64) usage { return usage{requests: n} },
		"refused":  func(n int64) usage { return usage{refused: n} },
		"cu":       func(n int64) usage { return usage{cu: n} },
	} {
		for account, n := range s.meter(meter, "account") {
			totals[account] = totals[account].plus(as(n))
		}
	}
	return totals
}

// meter returns a meter's totals by one dimension.
func (s *site) meter(name, by string) map[string]int64 {
	s.t.Helper()
	day := func(n int) []string { return []string{time.Now().AddDate(0, 0, n).Format(time.DateOnly)} }
	query := url.Values{"meter": {name}, "group_by": {by}, "from": day(-7), "to": day(7)}
	type row struct {
		Group map[string]string
		Value string
	}
	totals := map[string]int64{}
	for _, r := range decode[struct{ Rows []row }](s.t, s.query.admin(request{path: "/v1/usage?" + query.Encode()})).Rows {
		n, err := strconv.ParseInt(r.Value, 10, 64)
		expect.NoError(s.t, err)
		totals[r.Group[by]] += n
	}
	return totals
}

// expectLedger waits until the ledger has what the clients counted, and nothing else.
func (s *site) expectLedger() {
	s.t.Helper()
	var got map[string]usage
	defer func() {
		if !maps.Equal(got, s.counted) {
			s.t.Errorf("the ledger has %+v, and the clients counted %+v", got, s.counted)
		}
	}()
	expect.Eventually(s.t, "the ledger agrees with the clients", func() bool {
		time.Sleep(100 * time.Millisecond) // A look costs three queries.
		got = s.ledger()
		return maps.Equal(got, s.counted)
	})
}
