package events

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
)

const (
	maxSegmentBytes = 4 << 20
	// tendEvery is the pace of syncing and removal. A batch acknowledged within it is never synced.
	tendEvery = 100 * time.Millisecond
	// segmentLife is the age at which a segment that is all acknowledged is removed, though it has room. It bounds what
	// a killed edge sends again.
	segmentLife = time.Second
	neverAcked  = math.MaxInt64
)

// A spool is a queue of records in segment files. A position in it counts bytes from the start of the oldest segment
// that Open found.
type spool struct {
	dir      string
	maxBytes int64
	lock     *flock.Flock
	log      zerolog.Logger
	errorLog zerolog.Logger

	// Everything before end is written, and everything before acked is no longer needed.
	end, acked      atomic.Int64
	corrupt, errors atomic.Uint64
	// readable wakes the reader, busy wakes tend from idleness, and spent tells it that a segment can go.
	readable, busy, spent nudge
	// firstEnd is where the oldest closed segment ends.
	firstEnd atomic.Int64
	// synced belongs to tend, and then to close.
	synced int64

	mu       sync.Mutex
	segments []segment
	number   uint64
	// file is the last segment while that takes records.
	file    *os.File
	created time.Time
	// spare says that there is a file of spareName.
	spare bool
}

func openSpool(dir string, maxBytes int64, log zerolog.Logger) (*spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &spool{
		dir: dir, maxBytes: maxBytes, lock: flock.New(filepath.Join(dir, "lock")), log: log, errorLog: sparing(log),
		readable: newNudge(), busy: newNudge(), spent: newNudge(),
	}
	if ok, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("%s is in use by another edge: each needs its own data folder", dir)
	}
	var err error
	if s.segments, err = listSegments(dir); err == nil {
		err = errors.Join(os.Chmod(dir, 0o700), os.RemoveAll(filepath.Join(dir, spareName)))
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if n := len(s.segments); n > 0 {
		s.number = s.segments[n-1].number
		s.end.Store(s.segments[n-1].end)
		s.busy.send()
	}
	s.noteFirstLocked()
	return s, nil
}

func (s *spool) pending() int64 {
	acked := s.acked.Load()
	return s.end.Load() - acked
}

// append writes a record, whose first recordHeaderBytes it fills in. It does not sync.
func (s *spool) append(record []byte, pastLimit bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := s.end.Load()
	// A spool with nothing to send takes a batch of any size, or it could stay full for ever.
	if !pastLimit && s.pending() > 0 && end-s.segments[0].start+int64(len(record)) > s.maxBytes {
		return fmt.Errorf("the spool has reached its limit of %d bytes", s.maxBytes)
	}
	if s.file == nil {
		seg, file, err := createSegment(s.dir, s.number+1, end, s.spare)
		s.spare = false
		if err != nil {
			return err
		}
		s.segments, s.number, s.file, s.created = append(s.segments, seg), seg.number, file, time.Now()
		s.busy.send()
	}
	seg := &s.segments[len(s.segments)-1]
	binary.LittleEndian.PutUint64(record, seg.marker)
	binary.LittleEndian.PutUint32(record[markerBytes:], uint32(len(record)-recordHeaderBytes))
	err := seg.markEnd(s.file, end+int64(len(record)))
	if err == nil {
		_, err = s.file.WriteAt(record, end-seg.start)
	}
	if err != nil {
		// If this fails too, the next attempt writes over the part that was written.
		_ = s.file.Truncate(end - seg.start)
		return err
	}
	seg.end += int64(len(record))
	s.end.Store(seg.end)
	if seg.end-seg.start >= min(maxSegmentBytes, s.maxBytes/8) {
		s.finishLocked()
	}
	s.readable.send()
	return nil
}

func (s *spool) finishLocked() {
	if s.file != nil {
		s.report("close", s.file.Close())
		s.file = nil
		s.noteFirstLocked()
	}
}

func (s *spool) noteFirstLocked() {
	if len(s.segments) > 1 || len(s.segments) == 1 && s.file == nil {
		s.firstEnd.Store(s.segments[0].end)
	} else {
		s.firstEnd.Store(neverAcked)
	}
}

// segmentAt returns the segment that holds a position between acked and end.
func (s *spool) segmentAt(at int64) segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.segments[slices.IndexFunc(s.segments, func(seg segment) bool { return seg.end > at })]
}

func (s *spool) ack(end int64) {
	s.acked.Store(end)
	if end >= s.firstEnd.Load() {
		s.spent.send()
	}
}

// tend removes what is acknowledged and syncs what has not been for a while, away from the sealer and the publisher.
func (s *spool) tend(ctx context.Context) {
	var tick <-chan time.Time
	var endAtTick int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.busy:
		case <-s.spent:
		case <-tick:
			tick = nil
			if endAtTick > max(s.acked.Load(), s.synced) {
				s.report("sync", s.sync())
			}
			endAtTick = s.end.Load()
		}
		if empty := s.sweep(segmentLife); !empty && tick == nil {
			tick = time.After(tendEvery)
		}
	}
}

// sweep removes the acknowledged segments, and reports whether no file is left. Until the newest has the given age, it
// leaves the open one and a spare.
func (s *spool) sweep(age time.Duration) (empty bool) {
	s.mu.Lock()
	busy := time.Since(s.created) < age
	if s.pending() == 0 && !busy {
		s.finishLocked()
	}
	n := 0
	for n < len(s.segments) && s.segments[n].end <= s.acked.Load() && (s.file == nil || n < len(s.segments)-1) {
		n++
	}
	spent := s.segments[:n]
	s.segments = s.segments[n:]
	s.noteFirstLocked()
	switch spare := filepath.Join(s.dir, spareName); {
	case busy && !s.spare && n > 0:
		if s.spare = os.Rename(spent[0].path, spare) == nil; s.spare {
			spent = spent[1:]
		}
	case !busy && s.spare:
		s.spare = false
		s.remove(spare)
	}
	empty = len(s.segments) == 0 && !s.spare
	s.mu.Unlock()

	for _, seg := range spent {
		s.remove(seg.path)
	}
	return empty
}

func (s *spool) remove(path string) {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		s.report("remove", err)
	}
}

// sync makes every unacknowledged record durable.
func (s *spool) sync() error {
	s.mu.Lock()
	segments, end := slices.Clone(s.segments), s.end.Load()
	s.mu.Unlock()
	var errs []error
	for _, seg := range segments {
		if seg.end > max(s.synced, s.acked.Load()) {
			errs = append(errs, syncPath(seg.path))
		}
	}
	if len(errs) > 0 {
		errs = append(errs, syncPath(s.dir))
	}
	err := errors.Join(errs...)
	if err == nil {
		s.synced = end
	}
	return err
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (s *spool) report(action string, err error) {
	if err != nil {
		s.errors.Add(1)
		s.errorLog.Error().Err(err).Msg("cannot " + action + " a spool file")
	}
}

// close must follow the last append and the end of tend.
func (s *spool) close() error {
	s.mu.Lock()
	s.finishLocked()
	s.mu.Unlock()
	s.sweep(0)
	return errors.Join(s.sync(), s.lock.Close())
}
