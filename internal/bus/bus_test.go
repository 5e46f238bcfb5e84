package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

func connect(t *testing.T, o bus.Options) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(patient(t), o)
	expect.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

func embedded(t *testing.T, o natsd.Options) *natsd.Server {
	t.Helper()
	s, err := natsd.Start(patient(t), o)
	expect.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestAnEdgeStartsDuringAnOutageAndSendsNothingStale(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	s.Stop()
	b := connect(t, bus.Options{URL: s.URL, Token: s.Token, NoWait: true})
	if err := b.PublishBatch(8, 1, []byte("stale"))(t.Context()); !errors.Is(err, nats.ErrDisconnected) || b.Connected() {
		t.Errorf("published with no server: %v", err)
	}
	expect := follow(t, b, 0)
	s.Restart()
	publish(t, b, 1, 2)
	expect(1, 2)
}

func TestCredentialsReachNoErrorOrLog(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	host := strings.TrimPrefix(s.URL, "nats://")
	try := func(url string) {
		var log bytes.Buffer
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
		defer cancel()
		_, err := bus.Connect(ctx, bus.Options{URL: url, Log: zerolog.New(zerolog.SyncWriter(&log))})
		if said := fmt.Sprint(err, &log); err == nil || strings.Contains(said, "hunter") {
			t.Errorf("%s: %s", url, said)
		}
	}
	for _, user := range []string{"hunter2", "me:hunter2", "me:hunter%zz", "hunter/2", "hunter#2", "hunter,2", "me:hunter 2"} {
		try("nats://" + user + "@" + host)
	}
	connect(t, bus.Options{URL: "nats://" + s.Token + "@" + host})
	if _, err := bus.Connect(patient(t), bus.Options{URL: s.URL, Token: "wrong", NoWait: true}); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a wrong token: %v", err)
	}
	s.Stop()
	try("nats://me:hunter2@" + host)
}

// staller connects to a server through a relay that can swallow all that the server sends, and close nothing.
type staller struct {
	server  *natsd.Server
	dials   atomic.Int32
	stalled atomic.Int32
}

func (s *staller) InProcessConn() (net.Conn, error) {
	conn, err := s.server.InProcessConn()
	return stallingConn{conn, s, s.dials.Add(1)}, err
}

type stallingConn struct {
	net.Conn
	staller *staller
	number  int32
}

func (c stallingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.staller.stalled.Load() == c.number {
		_, _ = io.Copy(io.Discard, c.Conn)
		return 0, io.EOF
	}
	return n, err
}

func TestAStalledConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	relay := &staller{server: embedded(t, natsd.Options{Dir: t.TempDir()})}
	b := connect(t, bus.Options{InProcess: relay})
	expect.NoError(t, b.Setup(patient(t)))
	expect := follow(t, b, 0)
	publish(t, b, 1, 2)
	expect(1, 2)
	relay.stalled.Store(relay.dials.Load())
	if err := b.PublishBatch(7, 3, []byte("3"))(patient(t)); err == nil {
		t.Error("a stalled connection acknowledged a batch")
	}
	publish(t, b, 3, 4)
	expect(3, 4)
}

func TestSeveralProcessesSetUpAtOnce(t *testing.T) {
	t.Parallel()
	s := embedded(t, natsd.Options{Dir: t.TempDir()})
	var wg sync.WaitGroup
	for range 4 {
		// With no size given the log is resized, and nats-server 2.15 then races on its own copy of the stream's name.
		b := connect(t, bus.Options{InProcess: s, MaxLogBytes: 8 << 20})
		wg.Go(func() {
			if err := b.Setup(patient(t)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	publish(t, connect(t, bus.Options{InProcess: s}), 1, 1)
}

func TestAFullLogRefusesBatchesAndCanStillBeTrimmed(t *testing.T) {
	t.Parallel()
	const store = 32 << 20
	ctx, s := patient(t), embedded(t, natsd.Options{Dir: t.TempDir(), MaxStoreBytes: store})
	b := connect(t, bus.Options{InProcess: s})
	expect.NoError(t, b.Setup(ctx))
	batch, stored := make([]byte, 512<<10), uint64(0)
	for b.PublishBatch(7, stored+1, batch)(ctx) == nil {
		stored++
	}
	if size := int(stored) * len(batch); size < store/5 || size > store/2 {
		t.Errorf("the log took %d bytes of a store of %d", size, store)
	}
	if err := connect(t, bus.Options{InProcess: s, MaxLogBytes: 1 << 20}).Setup(ctx); err == nil {
		t.Error("the log was shrunk below what it holds")
	}
	registry, err := b.Registry(ctx)
	expect.NoError(t, err)
	_, err = registry.Put(ctx, "key", batch)
	expect.NoError(t, err)

	r, err := b.LogReader(ctx)
	expect.NoError(t, err)
	for _, m := range fetch(t, r, int(stored)) {
		expect.NoError(t, m.Ack())
	}
	awaitLag(t, r, 0)
	expect.NoError(t, b.SetReconciled(ctx, stored))
	expect.NoError(t, b.Trim(ctx))
	expect.NoError(t, b.PublishBatch(7, stored+1, batch)(ctx))
	if last, err := b.LastSeq(ctx); err != nil || last != stored+1 {
		t.Errorf("LastSeq = %d, %v; want %d", last, err, stored+1)
	}
}
