package stripe

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

// The key is part of the format: a record that is not found has its usage sent again.
func TestProgressFixtureOpens(t *testing.T) {
	value, err := os.ReadFile("testdata/progress-v1.json")
	expect.NoError(t, err)
	store, err := natstest.Start(t).Connect().Billing(t.Context())
	expect.NoError(t, err)
	_, err = store.Swap(t.Context(), "stripe.a93122dea1226c95bdb22a4a471f7534", value, 0)
	expect.NoError(t, err)

	p, err := loadProgress(t.Context(), store, "mtr_1", "acme")
	expect.NoError(t, err)
	if p.Customer != "cus_acme" || p.Sent[1779998400] != 812 || p.Events != 2 || len(p.Pending) != 1 {
		t.Fatalf("loaded %+v", p)
	}
	since := time.Date(2026, 5, 28, 22, 0, 0, 0, time.UTC)
	expect.Equal(t, "the pending event", p.Pending[0],
		event{"weir_0123456789abcdef0123456789abcdef", "cus_acme", 1780002000, -12, since, since.Add(5 * time.Minute)})
}

func TestMarkFixtureOpens(t *testing.T) {
	value, err := os.ReadFile("testdata/mark-v1.json")
	expect.NoError(t, err)
	b := natstest.Start(t).Connect()
	store, err := b.Billing(t.Context())
	expect.NoError(t, err)
	_, err = store.Swap(t.Context(), "stripe.restored", value, 0)
	expect.NoError(t, err)
	m, _, err := loadMark(t.Context(), store)
	expect.NoError(t, err)
	taken, later := time.Date(2026, 6, 1, 8, 0, 0, 0, time.UTC), time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)
	expect.Equal(t, "the mark", m, mark{1, taken, time.Date(2026, 6, 2, 9, 30, 0, 0, time.UTC)})

	expect.NoError(t, MarkRestored(t.Context(), b, later, later))
	m, revision, err := loadMark(t.Context(), store)
	expect.NoError(t, err)
	expect.Equal(t, "after a second restore", m, mark{1, taken, later})

	_, err = store.Swap(t.Context(), markKey, []byte(`{"version":2}`), revision)
	expect.NoError(t, err)
	_, _, err = loadMark(t.Context(), store)
	expect.Contains(t, "a later version", fmt.Sprint(err), "version 2")
}
