package quotastore_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/quotastore"
	"github.com/weirmeter/weir/pkg/meter"
)

func TestFixtureOpens(t *testing.T) {
	packed, err := os.Open("testdata/quotas-v1.db.gz")
	expect.NoError(t, err)
	defer packed.Close()
	plain, err := gzip.NewReader(packed)
	expect.NoError(t, err)
	content, err := io.ReadAll(plain)
	expect.NoError(t, err)
	path := filepath.Join(t.TempDir(), "quotas.db")
	expect.NoError(t, os.WriteFile(path, content, 0o600))

	s, records, err := quotastore.Open(path, 1)
	expect.NoError(t, err)
	defer s.Close()
	want := []meter.Record{{
		Counter: 7, Expires: 100, Limit: meter.Limit{Kind: meter.Month, Max: 5, Strict: true},
		Use: meter.Use{At: 1, Level: 3, Slots: []meter.Slot{{Expiry: 100, Amount: 3}}},
	}}
	if !reflect.DeepEqual(records, want) {
		t.Errorf("loaded %+v, want %+v", records, want)
	}
	expect.Equal(t, "the secret's length", len(s.Secret), 32)
}
