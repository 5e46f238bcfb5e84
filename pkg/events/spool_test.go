package events_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/pkg/events"
)

func segments(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.spool"))
	must(t, err)
	return files
}

// fixtureSpool copies testdata/spool.v1: one segment of three records of equal size, with batches 1 to 3 of one boot.
func fixtureSpool(t *testing.T) (dir, file string) {
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/spool.v1")))
	return dir, segments(t, dir)[0]
}

func TestSpoolVersion1StillOpens(t *testing.T) {
	dir, _ := fixtureSpool(t)
	s, _ := replay(t, dir)
	s.expect(t, 3)
	if got, want := s.batches()[2], (events.Header{Boot: fixture.Boot, Seq: 3, Count: 1, Charges: []byte{}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

// The fixture is a reused file: two records, the end mark, and what is left of older ones.
func TestSpoolVersion2StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/spool.v2")))
	s, stats := replay(t, dir)
	if must(t, s.err); len(s.batches()) != 2 || len(s.counts) != 2 || stats.Corrupt != 0 {
		t.Errorf("batches %+v with events %v: %+v", s.batches(), s.counts, stats)
	}
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	_, file := fixtureSpool(t)
	whole, err := os.ReadFile(file)
	must(t, err)
	try := func(data []byte, want ...uint64) {
		t.Helper()
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), data, 0o600))
		s, stats := replay(t, dir)
		var got []uint64
		for _, h := range s.batches() {
			got = append(got, h.Seq)
		}
		if !slices.Equal(got, want) || stats.Corrupt != 1 || len(segments(t, dir)) != 0 {
			t.Fatalf("%x gave batches %v, want %v: %+v", data, got, want, stats)
		}
	}
	size := len(whole) / 3
	for i := range whole {
		bad := bytes.Clone(whole)
		bad[i] ^= 0x41
		try(bad, slices.Delete([]uint64{1, 2, 3}, i/size, i/size+1)...)
		if i > 2*size {
			try(whole[:i], 1, 2)
		}
	}
	// The marker after the hole lies across two of the reader's searches.
	try(slices.Concat(whole[:size], make([]byte, 64<<10-3), whole[size:]), 1, 2, 3)
}

func TestOpenRefusesWhatItCannotOwn(t *testing.T) {
	dir, file := fixtureSpool(t)
	config := events.Config{Dir: dir, Sink: awaySink()}
	r := open(t, config)
	if _, err := events.Open(config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second recorder: %v", err)
	}
	record(r, 0, 1)
	must(t, r.Close(patient(t)))
	for _, path := range []string{dir, segments(t, dir)[1]} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	must(t, os.Rename(file, strings.Replace(file, ".v1.spool", ".v3.spool", 1)))
	if _, err := events.Open(config); !errors.Is(err, events.ErrVersion) {
		t.Errorf("a later version: %v", err)
	}
}

func TestAcknowledgedBatchesLeaveTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := open(t, events.Config{Dir: dir, Sink: upSink(), MaxSpoolBytes: 64 << 10})
		record(r, 0, 5000) // which fills a segment, and leaves a spare
		must(t, r.Flush(patient(t)))
		record(r, 0, 10)
		must(t, r.Flush(patient(t)))
		record(r, 0, 5000)
		time.Sleep(2 * time.Second)
		if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
			t.Errorf("%v stay beside the lock: %v", files, err)
		}
	})
}

func TestAReusedFileGivesOnlyItsNewRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, s := t.TempDir(), upSink()
		r := open(t, events.Config{Dir: dir, Sink: s, MaxSpoolBytes: 64 << 10})
		record(r, 0, 5000)
		must(t, r.Flush(patient(t)))
		synctest.Wait()
		s.reachable.Store(false)
		for i := range 3 {
			record(r, 5000+10*i, 5010+10*i)
			time.Sleep(10 * time.Millisecond)
		}
		must(t, r.Close(patient(t)))
		info, err := os.Stat(segments(t, dir)[0])
		must(t, err)
		if held := r.Stats().SpoolBytes; info.Size() < 4*held {
			t.Fatalf("a file of %d bytes for %d: it was not reused", info.Size(), held)
		}
		r = open(t, events.Config{Dir: dir, Sink: s.up()})
		must(t, r.Flush(patient(t)))
		s.expect(t, 5030)
		if stats := r.Stats(); stats.Corrupt != 0 {
			t.Errorf("old bytes were taken for damage: %+v", stats)
		}
	})
}

func TestAFullSpoolHoldsEventsUntilThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := awaySink()
		var log bytes.Buffer
		r := open(t, events.Config{Sink: s, MaxSpoolBytes: 64 << 10, Log: zerolog.New(zerolog.SyncWriter(&log))})
		for i := range 100 {
			record(r, i*200, (i+1)*200)
			time.Sleep(10 * time.Millisecond)
		}
		if stats := r.Stats(); !r.Full() || stats.TimesFull != 1 || stats.SpoolBytes > 64<<10 {
			t.Errorf("%+v", stats)
		}
		s.up()
		must(t, r.Flush(patient(t)))
		s.expect(t, 20000)
		if r.Full() {
			t.Error("still full")
		}
		must(t, r.Close(patient(t)))
		if !strings.Contains(log.String(), `"level":"error"`) || !strings.Contains(log.String(), "limit of 65536 bytes") {
			t.Errorf("logged %s", &log)
		}
	})
}

func TestPastAFullSpoolMemoryIsBoundedAndDropsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, admitted, rejected := t.TempDir(), hugeEvent(), hugeEvent()
		rejected.Outcome, rejected.RequestID = events.Rejected, 1
		r := open(t, events.Config{Dir: dir, Sink: awaySink(), MaxSpoolBytes: 1})
		for !r.Full() {
			r.Record(&rejected)
			time.Sleep(10 * time.Millisecond)
		}
		flood := func(e *events.Event, n int) (dropped int) {
			before := r.Stats().Dropped
			for range n {
				r.Record(e)
			}
			return int(r.Stats().Dropped - before)
		}
		if flood(&rejected, 1000) == 0 || flood(&admitted, 100) != 0 {
			t.Errorf("refusals took the room of admitted requests: %+v", r.Stats())
		}
		dropped := flood(&admitted, 900)
		must(t, r.Close(patient(t)))
		if held := r.Stats().SpoolBytes; held > 33<<20 {
			t.Errorf("%d bytes were held", held)
		}
		if s, _ := replay(t, dir); dropped == 0 || s.counts[0]+dropped != 1000 {
			t.Errorf("%d came and %d were dropped, of 1000", s.counts[0], dropped)
		}
	})
}

func TestCloseWithNoDiskUsesTheSinkOrReportsTheLoss(t *testing.T) {
	for _, s := range []*sink{upSink(), awaySink()} {
		dir, up := t.TempDir(), s.reachable.Load()
		r := open(t, events.Config{Dir: dir, Sink: s})
		must(t, os.RemoveAll(dir))
		record(r, 0, 100)
		eventually(t, "Full", r.Full)
		err := r.Close(patient(t))
		if up {
			must(t, err)
			s.expect(t, 100)
		} else if err == nil || r.Stats().Dropped != 100 {
			t.Errorf("%v: %+v", err, r.Stats())
		}
	}
}

func TestCloseLeavesASilentSinkAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := open(t, events.Config{Dir: dir, Sink: sinkFunc(func(uint64, uint64, []byte) func(context.Context) error {
			return func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		})})
		record(r, 0, 100)
		start := time.Now()
		must(t, r.Close(context.Background()))
		if took := time.Since(start); took > 3*time.Second {
			t.Errorf("Close took %v", took)
		}
		s, _ := replay(t, dir)
		s.expect(t, 100)
	})
}
