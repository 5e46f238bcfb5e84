package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
)

// startNATS runs one server, or a cluster of several, and returns their addresses with commas.
func startNATS(t testing.TB, count int) (nodes []*process, addresses string) {
	t.Helper()
	var clients, routes []string
	for range count {
		clients, routes = append(clients, reserve(t)), append(routes, reserve(t))
	}
	for i := range count {
		args := []string{"-data", "store", "-listen", clients[i]}
		if count > 1 {
			args = append(args, "-node", fmt.Sprint(i), "-route", routes[i], "-peers", strings.Join(routes, ","))
		}
		nodes = append(nodes, launch(t, "natsnode", args...))
	}
	return nodes, strings.Join(clients, ",")
}

func connect(t testing.TB, address string) *bus.Bus {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	b, err := bus.Connect(ctx, bus.Options{URL: address, Token: natsToken, Name: t.Name()})
	expect.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

// A logView is the log as NATS's own tools show it.
type logView struct {
	t  testing.TB
	js jetstream.JetStream
}

func viewLog(t testing.TB, address string) logView {
	t.Helper()
	nc, err := nats.Connect(address, nats.Token(natsToken), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	expect.NoError(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(2*time.Second))
	expect.NoError(t, err)
	return logView{t, js}
}

func (v logView) stream() (s jetstream.Stream) {
	v.t.Helper()
	expect.Eventually(v.t, "NATS describes the log", func() bool {
		var err error
		s, err = v.js.Stream(context.Background(), bus.LogStream)
		return err == nil
	})
	return s
}

func (v logView) info() *jetstream.StreamInfo { return v.stream().CachedInfo() }

func (v logView) consumers() (all []*jetstream.ConsumerInfo) {
	v.t.Helper()
	expect.Eventually(v.t, "NATS describes the log's consumers", func() bool {
		all = nil
		list := v.stream().ListConsumers(context.Background())
		for c := range list.Info() {
			all = append(all, c)
		}
		return list.Err() == nil && len(all) > 0
	})
	return all
}

// awaitWritten waits until the writers have acknowledged all of the log.
func (v logView) awaitWritten() {
	v.t.Helper()
	expect.Eventually(v.t, "the writers have acknowledged the log", func() bool {
		time.Sleep(50 * time.Millisecond)
		for _, c := range v.consumers() {
			if c.NumPending > 0 || c.NumAckPending > 0 {
				return false
			}
		}
		return true
	})
}

// shorten sets how long JetStream remembers a batch's id, and how long it waits for a writer's acknowledgement.
func (v logView) shorten(duplicateWindow, ackWait time.Duration) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config := v.info().Config
	config.Duplicates = duplicateWindow
	stream, err := v.js.UpdateStream(ctx, config)
	expect.NoError(v.t, err)
	for _, c := range v.consumers() {
		c.Config.AckWait = ackWait
		_, err := stream.UpdateConsumer(ctx, c.Config)
		expect.NoError(v.t, err)
	}
}
