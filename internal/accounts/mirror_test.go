package accounts_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

func mirror(t testing.TB, b *bus.Bus) *accounts.Mirror {
	m := accounts.NewMirror(b, zerolog.Nop())
	t.Cleanup(m.Close)
	<-m.Ready()
	return m
}

func gives(m *accounts.Mirror, secret string, want error) func() bool {
	return func() bool {
		_, _, err := m.Lookup(secret, time.Now())
		return errors.Is(err, want)
	}
}

func TestOnlyWhatChangedGoesStale(t *testing.T) {
	s := natstest.Start(t)
	r := seeded(t, s.Bus)
	put(t, r, accounts.Patch{ID: "other", Plan: "free"})
	key := issue(t, r, "acme", "")
	m := mirror(t, s.Connect())
	_, acme, err := m.Lookup(key.Secret, time.Now())
	expect.NoError(t, err)
	other, rules := m.Account("other"), m.Policy()

	issue(t, r, "acme", "")
	put(t, r, accounts.Patch{ID: "third", Plan: "pro"})
	if expect.NoError(t, m.Sync(t.Context())); acme.Stale() || other.Stale() || m.Policy() != rules {
		t.Fatal("adding a key and an account made something stale")
	}
	expect.NoError(t, r.RevokeKey(t.Context(), key.ID))
	if expect.Eventually(t, "the revocation arrives", acme.Stale); other.Stale() || !gives(m, key.Secret, accounts.ErrKeyRevoked)() {
		t.Fatal("the revocation hit the wrong thing")
	}
	put(t, r, accounts.Patch{ID: "other", Plan: "pro"})
	if expect.Eventually(t, "the new plan arrives", other.Stale); m.Account("other").Plan != "pro" || other.Plan != "free" {
		t.Fatal("the snapshots are wrong")
	}
}

func TestVerifyTellsUnknownFromUnavailable(t *testing.T) {
	s := natstest.Start(t)
	r, edge := seeded(t, s.Bus), s.Connect()
	m := mirror(t, edge)
	// A loaded machine may miss Verify's deadline, but Verify must never call a stored key unknown.
	verify := func(secret string) (err error) {
		expect.Eventually(t, "Verify can tell", func() bool {
			_, _, err = m.Verify(t.Context(), secret, time.Now())
			return !errors.Is(err, accounts.ErrUnavailable)
		})
		return err
	}
	for i := range 20 {
		expect.NoError(t, verify(issue(t, r, "acme", fmt.Sprint("secret-", i)).Secret))
	}
	refused(t, verify("guess"), accounts.ErrKeyUnknown, "")

	s.Stop()
	expect.Eventually(t, "the edge notices", func() bool { return !edge.Connected() })
	_, _, err := m.Verify(t.Context(), "guess", time.Now())
	refused(t, err, accounts.ErrUnavailable, "")
	expect.NoError(t, verify("secret-0"))

	s.Restart()
	expect.NoError(t, r.RevokeKey(t.Context(), issue(t, r, "acme", "secret-0").ID))
	expect.Eventually(t, "the mirror catches up", gives(m, "secret-0", accounts.ErrKeyRevoked))
}

func TestMirrorFollowsAChangeOfLeader(t *testing.T) {
	c := natstest.StartCluster(t)
	r, m := seeded(t, c.Bus), mirror(t, c.Connect())
	kv, err := c.Bus.Registry(t.Context())
	expect.NoError(t, err)
	status, err := kv.Status(t.Context())
	expect.NoError(t, err)
	var leader int
	_, err = fmt.Sscanf(status.(*jetstream.KeyValueBucketStatus).StreamInfo().Cluster.Leader, "node%d", &leader)
	expect.NoError(t, err)

	c.Nodes[leader].Stop()
	expect.Eventually(t, "the key is stored", func() bool {
		_, _, err := r.CreateKey(t.Context(), accounts.NewKey{Account: "acme", Secret: "secret"})
		return err == nil
	})
	stored := time.Now()
	expect.Eventually(t, "the key arrives", gives(m, "secret", nil))
	t.Log("the key arrived after", time.Since(stored))
}

func TestMirrorReloadsABucketThatWasMadeAnew(t *testing.T) {
	s := natstest.Start(t)
	issue(t, seeded(t, s.Bus), "acme", "old")
	m := mirror(t, s.Connect())
	acme, secret := m.Account("acme"), m.Secret()

	kv, err := s.Bus.Registry(t.Context())
	expect.NoError(t, err)
	nc, err := nats.Connect(s.URL, nats.Token(s.Token))
	expect.NoError(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	expect.NoError(t, err)
	expect.NoError(t, js.DeleteKeyValue(t.Context(), kv.Bucket()))
	expect.NoError(t, s.Bus.Setup(t.Context()))
	issue(t, seeded(t, s.Bus), "acme", "new")

	expect.Eventually(t, "the new key arrives", gives(m, "new", nil))
	if expect.Eventually(t, "the old account goes stale", acme.Stale); bytes.Equal(m.Secret(), secret) || !gives(m, "old", accounts.ErrKeyUnknown)() {
		t.Fatal("the mirror kept part of the old bucket")
	}
}

func TestAStoredEndOfLinksIsRead(t *testing.T) {
	b := natstest.Start(t).Bus
	r := open(t, b)
	kv, err := b.Registry(t.Context())
	expect.NoError(t, err)
	stored, err := os.ReadFile("testdata/change-v2.json")
	expect.NoError(t, err)
	_, err = kv.Create(t.Context(), "change.2", stored)
	expect.NoError(t, err)
	expect.NoError(t, r.Sync(t.Context()))
	expect.Equal(t, "acme's mark", r.LinksEnded("acme"), time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	expect.Equal(t, "another's", r.LinksEnded("globex"), 0)
}

// The second registry stands for one that was restored from a backup older than the first's changes.
func TestEndingLinksCoversThoseMadeSinceABackup(t *testing.T) {
	lost, restored := open(t, natstest.Start(t).Bus), open(t, natstest.Start(t).Bus)
	expect.NoError(t, lost.EndLinks(t.Context(), "acme"))
	link := lost.LinksEnded("acme")
	expect.NoError(t, restored.EndLinks(t.Context(), "acme"))
	if link >= restored.LinksEnded("acme") {
		t.Error("a link from before the restore cannot be revoked")
	}
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	s := natstest.Start(t)
	kv, err := s.Bus.Registry(t.Context())
	expect.NoError(t, err)
	_, err = kv.Create(t.Context(), "change.1", []byte(`{"v":3,"secret":"AAAA"}`))
	expect.NoError(t, err)
	log := new(expect.Log)
	m := accounts.NewMirror(s.Bus, zerolog.New(log))
	defer m.Close()
	expect.Eventually(t, "the format is reported", func() bool { return strings.Contains(log.String(), "its format is 3") })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if refused(t, m.Sync(ctx), accounts.ErrUnavailable, ""); m.Secret() != nil {
		t.Fatal("the mirror took the change")
	}
}

func BenchmarkLoadMillionKeys(b *testing.B) {
	s := natstest.Start(b)
	r := seeded(b, s.Bus)
	_, err := r.ImportKeys(b.Context(), manyKeys(1_000_000, "acme"))
	expect.NoError(b, err)
	var m *accounts.Mirror
	for b.Loop() {
		m = accounts.NewMirror(s.Bus, zerolog.Nop())
		<-m.Ready()
		m.Close()
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	s.Stop()
	heap()
	with := heap()
	runtime.KeepAlive(m)
	b.ReportMetric((with-heap())/1e6, "B/key")
}
