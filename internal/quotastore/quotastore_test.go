package quotastore_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/weirmeter/weir/internal/quotastore"
	"github.com/weirmeter/weir/pkg/meter"
)

func TestRecordsLastUntilTheyExpire(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quotas.db")
	reopen := func(now meter.Time, use func(*quotastore.Store) error) []meter.Record {
		s, records, err := quotastore.Open(path, now)
		if err == nil {
			err = errors.Join(use(s), s.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
		return records
	}
	var saved []meter.Record
	for id, end := range []meter.Time{100, 200} {
		use := meter.Use{At: 1, Level: 3, Slots: []meter.Slot{{Expiry: end, Amount: 3}}}
		saved = append(saved, meter.Record{Counter: meter.CounterID(id), Expires: end, Limit: meter.Limit{Kind: meter.Day, Max: 5}, Use: use})
	}
	reopen(0, func(s *quotastore.Store) error { return s.Save(saved) })
	if got := reopen(100, func(s *quotastore.Store) error { return s.Prune(100) }); !reflect.DeepEqual(got, saved[1:]) {
		t.Errorf("loaded %+v, want %+v", got, saved[1:])
	}
	if got := reopen(0, func(*quotastore.Store) error { return nil }); len(got) != 1 {
		t.Errorf("the file holds %d records after pruning, want 1", len(got))
	}
}

func TestUnknownVersionIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quotas.db")
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		return meta.Put([]byte("version"), []byte("2"))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	if _, _, err := quotastore.Open(path, 0); !strings.Contains(fmt.Sprint(err), `version "2"`) {
		t.Errorf("got %v, want an error that names the version", err)
	}
}
