// Package quotastore keeps the long-lived counters of an edge that has no fleet, with the secret that names them.
package quotastore

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

const (
	version     = "1"
	secretBytes = 32
	// pruneStep bounds the records that one Prune visits, so that it never holds up a Save for long.
	pruneStep = 10_000
)

// The counters bucket maps a counter's id to its expiry, both 8 bytes big-endian, followed by its bus.Codec record.
var (
	metaBucket, countersBucket = []byte("meta"), []byte("counters")
	versionKey, secretKey      = []byte("version"), []byte("secret")
)

// A Store is one file, locked while it is open. It is for one goroutine at a time.
type Store struct {
	// Secret is the hashing secret, made with the file.
	Secret []byte

	db      *bbolt.DB
	codec   bus.Codec
	unsaved map[meter.CounterID]meter.Record
	pruned  []byte // the key at which Prune resumes
}

// Open opens or creates the file, and returns the records that have not expired.
func Open(path string, now meter.Time) (*Store, []meter.Record, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("another enforcer is using it")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &Store{db: db, unsaved: map[meter.CounterID]meter.Record{}}
	var records []meter.Record
	err = db.Update(func(tx *bbolt.Tx) (err error) {
		if err = s.readMeta(tx); err == nil {
			records, err = s.readCounters(tx.Bucket(countersBucket), now)
		}
		return err
	})
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("read %s: %w", path, err), db.Close())
	}
	return s, records, nil
}

func (s *Store) readMeta(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return s.create(tx)
	}
	if found := meta.Get(versionKey); string(found) != version {
		return fmt.Errorf("it has version %q, and this release reads version %s", found, version)
	}
	if s.Secret = bytes.Clone(meta.Get(secretKey)); len(s.Secret) != secretBytes || tx.Bucket(countersBucket) == nil {
		return errors.New("it is damaged")
	}
	return nil
}

func (s *Store) create(tx *bbolt.Tx) error {
	s.Secret = make([]byte, secretBytes)
	_, _ = rand.Read(s.Secret) // it never fails
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(countersBucket)
	return errors.Join(err, meta.Put(versionKey, []byte(version)), meta.Put(secretKey, s.Secret))
}

func (s *Store) readCounters(counters *bbolt.Bucket, now meter.Time) (records []meter.Record, err error) {
	err = counters.ForEach(func(key, value []byte) error {
		if len(key) != 8 || len(value) < 8 {
			return errors.New("a counter is damaged")
		}
		r := meter.Record{Counter: meter.CounterID(binary.BigEndian.Uint64(key)), Expires: expiry(value)}
		if r.Expires <= now {
			return nil
		}
		if err := s.codec.ReadRecord(value[8:], &r); err != nil {
			return fmt.Errorf("a counter cannot be read: %w", err)
		}
		records = append(records, r)
		return nil
	})
	return records, err
}

func expiry(value []byte) meter.Time { return meter.Time(binary.BigEndian.Uint64(value)) }

// Save makes the records durable. After an error it keeps them, and the next Save tries again.
func (s *Store) Save(records []meter.Record) error {
	for _, r := range records {
		s.unsaved[r.Counter] = r
	}
	if len(s.unsaved) == 0 {
		return nil
	}
	err := s.db.Update(func(tx *bbolt.Tx) error {
		counters := tx.Bucket(countersBucket)
		// bbolt splits a page only at the commit, so many keys out of order would take quadratic time.
		for _, id := range slices.Sorted(maps.Keys(s.unsaved)) {
			r := s.unsaved[id]
			value := s.codec.AppendRecord(binary.BigEndian.AppendUint64(nil, uint64(r.Expires)), &r)
			if err := counters.Put(binary.BigEndian.AppendUint64(nil, uint64(id)), value); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.unsaved = map[meter.CounterID]meter.Record{}
	}
	return err
}

// Prune removes expired records from the next part of the file. Call it regularly.
func (s *Store) Prune(now meter.Time) error {
	var expired [][]byte
	err := s.db.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(countersBucket).Cursor()
		key, value := cursor.Seek(s.pruned)
		for n := 0; key != nil && n < pruneStep; n++ {
			if expiry(value) <= now {
				expired = append(expired, bytes.Clone(key))
			}
			key, value = cursor.Next()
		}
		s.pruned = bytes.Clone(key)
		return nil
	})
	if err != nil || len(expired) == 0 {
		return err
	}
	return s.db.Update(func(tx *bbolt.Tx) (err error) {
		for _, key := range expired {
			err = errors.Join(err, tx.Bucket(countersBucket).Delete(key))
		}
		return err
	})
}

// Close unlocks the file.
func (s *Store) Close() error { return s.db.Close() }
