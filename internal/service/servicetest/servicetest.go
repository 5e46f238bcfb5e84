// Package servicetest runs `weir up` inside a test, on loopback. The test's package needs
//
//	func TestMain(m *testing.M) { chdbtest.Main(m) }
package servicetest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/service"
)

const patience = 2 * time.Minute

// Config returns free ports, a new data folder, a database on the shared engine and, unless it is empty, a file that
// holds policy.
func Config(t testing.TB, policy string) service.Config {
	t.Helper()
	c := service.Config{Data: t.TempDir(), Listen: "127.0.0.1:0", API: "127.0.0.1:0", ClickHouse: chdbtest.DSN(t)}
	if policy != "" {
		c.Policy = filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(c.Policy, []byte(policy), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// A Weir is running, and closes when the test ends.
type Weir struct {
	*service.Running
	t testing.TB
}

// Up starts Weir.
func Up(t testing.TB, c service.Config, log zerolog.Logger) *Weir {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	running, err := service.Up(ctx, c, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := running.Close(); err != nil {
			t.Error(err)
		}
	})
	return &Weir{running, t}
}

// Admin calls the API with the admin token.
func (w *Weir) Admin(method, path, body string) Response {
	w.t.Helper()
	return Call(w.t, method, "http://"+w.API+path, w.AdminToken, body)
}

// Populate registers n accounts on the policy's only plan. The ith is AccountID(i), and its key is Secret(i).
func (w *Weir) Populate(n int) {
	w.t.Helper()
	accounts, keys := make([]string, n), make([]string, n)
	for i := range n {
		accounts[i], keys[i] = fmt.Sprintf(`{"id":%q}`, AccountID(i)), fmt.Sprintf(`{"account":%q,"secret":%q}`, AccountID(i), Secret(i))
	}
	load := func(what string, rows []string) {
		if got := w.Admin(http.MethodPost, "/v1/"+what+"/import", fmt.Sprintf(`{%q:[%s]}`, what, strings.Join(rows, ","))); got.Status != http.StatusOK {
			w.t.Fatalf("importing %s: %+v", what, got)
		}
	}
	load("accounts", accounts)
	load("keys", keys)
}

// AccountID names an account of [Weir.Populate].
func AccountID(i int) string { return fmt.Sprint("account-", i) }

// Secret is that account's key.
func Secret(i int) string { return fmt.Sprint("secret-", i) }

// Get sends a request through the proxy.
func (w *Weir) Get(path, secret string) Response {
	w.t.Helper()
	return Call(w.t, http.MethodGet, "http://"+w.Proxy+path, secret, "")
}

// A Response has been read in full.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Call makes one request on a connection of its own, with a bearer token unless that is empty.
func Call(t testing.TB, method, url, bearer, body string) Response {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if request.Close = true; bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Response{response.StatusCode, response.Header, string(text)}
}
