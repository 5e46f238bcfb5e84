package webhook_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/internal/webhook"
)

const secret = "whsec_b25seSBmb3IgdGVzdHMgb2Ygd2ViaG9va3M="

func send(t *testing.T, b *bus.Bus, log io.Writer, url string, retries ...time.Duration) (stop func()) {
	sender, err := webhook.NewSender(webhook.Config{URL: url, Secret: secret, Retries: retries}, b, zerolog.New(log))
	expect.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = sender.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func drained(t *testing.T, b *bus.Bus) {
	expect.Eventually(t, "none waits", func() bool { n, err := b.WebhooksWaiting(t.Context()); return err == nil && n == 0 })
}

func TestAWebhookIsRetriedAcrossARestartAndDeliveredOnce(t *testing.T) {
	t.Parallel()
	event := webhook.Event{Type: "test", Identity: []any{"a", 1}, Data: "first"}
	var up atomic.Bool
	var delivered atomic.Int32
	verifier, _ := standardwebhooks.NewWebhook(secret)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		expect.Equal(t, "the signature's fault", verifier.Verify(body, r.Header), nil)
		expect.Equal(t, "the id", r.Header.Get("Webhook-Id"), event.ID())
		if expect.Contains(t, "the body", string(body), `"data":"first"`); up.Load() {
			delivered.Add(1)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer receiver.Close()
	nats, log := natstest.Start(t), new(expect.Log)
	retries := []time.Duration{time.Second, time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second}
	expect.NoError(t, webhook.Queue(t.Context(), nats.Bus, event))
	stop := send(t, nats.Bus, log, receiver.URL, retries...)
	expect.Eventually(t, "an attempt fails", func() bool { return strings.Contains(log.String(), "answered 500") })
	stop()
	expect.NoError(t, nats.Bus.Sync())
	nats.Stop()
	nats.Restart()

	up.Store(true)
	b := nats.Connect()
	send(t, b, log, receiver.URL, retries...)
	send(t, b, log, receiver.URL, retries...)
	expect.Eventually(t, "it is delivered", func() bool { return delivered.Load() > 0 })
	expect.NoError(t, webhook.Queue(t.Context(), b, webhook.Event{Type: "test", Identity: []any{"a", 1}, Data: "second"}))
	drained(t, b)
	expect.Equal(t, "deliveries", delivered.Load(), 1)
}

func TestARedirectIsAFailureAndFailuresAreListed(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expect.Equal(t, "the path", r.URL.Path, "/hooks/private-token")
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "hang up") {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer receiver.Close()
	b, log := natstest.Start(t).Bus, new(expect.Log)
	send(t, b, log, receiver.URL+"/hooks/private-token", time.Millisecond, time.Millisecond)
	for i, data := range []string{"redirect", "hang up"} {
		expect.NoError(t, webhook.Queue(t.Context(), b, webhook.Event{Type: "test", Identity: []any{data}, Data: data}))
		expect.Eventually(t, "it is given up", func() bool { return strings.Count(log.String(), "gave up") == i+1 })
	}
	drained(t, b)
	first, next, err := webhook.Failures(t.Context(), b, 0, 1)
	expect.NoError(t, err)
	second, end, err := webhook.Failures(t.Context(), b, next, 1)
	expect.NoError(t, err)
	expect.Equal(t, "the first", fmt.Sprint(first[0].Attempts, " ", first[0].Cause), "3 the receiver answered 307")
	expect.Contains(t, "the second", string(second[0].Body), "hang up")
	expect.Equal(t, "after the last", end, 0)
	if all := log.String() + second[0].Cause; strings.Contains(all, "private-token") || strings.Contains(all, secret[6:]) {
		t.Errorf("a secret is in %s", all)
	}
}

func TestBadFlagsAreRefusedWithoutBeingQuoted(t *testing.T) {
	const url = "http://127.0.0.1:1/private"
	for want, c := range map[string]webhook.Config{
		"--webhook-url":       {URL: "127.0.0.1/private", Secret: secret},
		"24 or more":          {URL: url, Secret: "whsec_private0"},
		"WEIR_WEBHOOK_SECRET": {URL: url},
		"--webhook-retries":   {URL: url, Secret: secret, Retries: []time.Duration{0}},
	} {
		if _, err := webhook.NewSender(c, nil, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}
