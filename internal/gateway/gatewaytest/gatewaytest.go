// Package gatewaytest runs an enforcer of a fleet inside a test, with its check API and rate limit service on loopback.
package gatewaytest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// Secret is the key of the account "acme", which is on the plan "p".
const Secret = "s3cret"

// An Edge is running, and closes when the test ends.
type Edge struct {
	*daemon.Process
	RLS, KeyID string

	t    testing.TB
	nats *natstest.Server
}

// Start runs NATS, a reconciler and an edge under the policy.
func Start(t testing.TB, source, token string) *Edge {
	t.Helper()
	ctx, log := t.Context(), new(expect.Log)
	e := &Edge{Process: daemon.NewProcess(zerolog.New(log)), t: t, nats: natstest.Start(t)}
	registry, err := accounts.OpenRegistry(ctx, e.nats.Bus, zerolog.Nop())
	expect.NoError(t, err)
	var reconciler sync.WaitGroup
	reconciler.Go(func() { _ = new(fleet.Reconciler).Run(ctx, e.nats.Bus, zerolog.Nop()) })
	config := edge.Config{NATSFlags: daemon.NATSFlags{NATS: e.nats.URL, NATSToken: e.nats.Token}, Data: t.TempDir()}
	t.Cleanup(func() {
		expect.NoError(t, e.Close())
		reconciler.Wait()
		registry.Close()
		expect.Equal(t, "the key is in the log", strings.Contains(log.String(), Secret), false)
	})

	rules, err := policy.Parse("test.yaml", []byte(source))
	expect.NoError(t, err)
	_, _, err = registry.SetPolicy(ctx, rules)
	expect.NoError(t, err)
	_, _, err = registry.PutAccount(ctx, accounts.Patch{ID: "acme", Plan: "p"})
	expect.NoError(t, err)
	key, _, err := registry.CreateKey(ctx, accounts.NewKey{Account: "acme", Secret: Secret})
	expect.NoError(t, err)

	expect.NoError(t, e.ServeAPI("127.0.0.1:0", access.Tokens{}, daemon.Certificate{}))
	gateways, err := edge.OpenGateways(e.Process, edge.GatewayFlags{RLS: "127.0.0.1:0", CheckToken: token})
	expect.NoError(t, err)
	e.RLS, e.KeyID = gateways.RLSAddress, key.ID
	expect.NoError(t, edge.Start(e.Process, config, nil, gateways).Wait(ctx))
	expect.Eventually(t, "the edge has its budgets", func() bool {
		return strings.Contains(Send(t, "GET http://"+e.APIAddress+"/metrics").Body, "enforcer_outage 0")
	})
	return e
}

// Ledger closes the edge, and returns its events on a route, sorted, as "STATUS:CU" with spaces between them.
func (e *Edge) Ledger(route string) string {
	e.t.Helper()
	expect.NoError(e.t, e.Close())
	var found []string
	ctx, stop := context.WithTimeout(e.t.Context(), time.Minute)
	defer stop()
	// A batch from another boot marks the end of what the edge sent.
	last, err := events.Open(events.Config{Dir: e.t.TempDir(), Boot: rand.Uint64() | 1, Sink: e.nats.Bus, Log: zerolog.Nop()})
	expect.NoError(e.t, err)
	mark := events.Event{Time: time.Now().UnixNano(), Route: "end " + route}
	last.Record(&mark)
	expect.NoError(e.t, last.Close(ctx))
	_ = e.nats.Bus.Follow(ctx, 0, func(_ uint64, data []byte) {
		batch, err := events.Decode(data)
		expect.NoError(e.t, err)
		for _, event := range batch.Events {
			switch event.Route {
			case route:
				found = append(found, fmt.Sprintf("%d:%d", event.Status, event.CU))
			case mark.Route:
				stop()
			}
		}
	})
	slices.Sort(found)
	return strings.Join(found, " ")
}

// A Reply has been read in full.
type Reply struct {
	Status int
	http.Header
	Body string
}

// Send takes "METHOD URL [BODY]" and "Name: value" headers.
func Send(t testing.TB, line string, headers ...string) Reply {
	t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	expect.NoError(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return Reply{response.StatusCode, response.Header, string(body)}
}

// Is fails the test unless the reply has the status, and the text in its body.
func (r Reply) Is(t testing.TB, status int, text string) Reply {
	t.Helper()
	if r.Status != status || !strings.Contains(r.Body, text) {
		t.Errorf("got %d %s, want %d with %q", r.Status, r.Body, status, text)
	}
	return r
}
