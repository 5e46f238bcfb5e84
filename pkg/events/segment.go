package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const (
	spoolVersion = 2
	// A segment's name holds its number, marker and version. With no header, no one damaged byte can cost a whole file.
	segmentName   = "%016x-%016x.v%d" + segmentSuffix
	segmentSuffix = ".spool"
	// spareName is a spent segment that waits to be written over, which costs less than filling a new file.
	spareName = "spare"

	// A record is its segment's marker, the length of a batch, and the batch.
	markerBytes       = 8
	recordHeaderBytes = markerBytes + 4
)

// A segment is one file of a spool.
type segment struct {
	path   string
	number uint64
	// marker lets a reader find the record after a damaged one. It is random, so no text in an event can pass for it.
	marker     uint64
	start, end int64
	// reused says that the file goes on past end with old bytes, behind an end mark.
	reused bool
}

// endMark stands in place of a record's marker.
func (seg *segment) endMark() uint64 { return ^seg.marker }

// markEnd writes the end mark at a position in the spool, if the segment needs one.
func (seg *segment) markEnd(file *os.File, at int64) error {
	if !seg.reused {
		return nil
	}
	_, err := file.WriteAt(binary.LittleEndian.AppendUint64(nil, seg.endMark()), at-seg.start)
	return err
}

// createSegment makes a new file or, with reuse, takes the spare.
func createSegment(dir string, number uint64, start int64, reuse bool) (segment, *os.File, error) {
	seg := segment{number: number, marker: rand.Uint64(), start: start, end: start, reused: reuse}
	seg.path = filepath.Join(dir, fmt.Sprintf(segmentName, number, seg.marker, spoolVersion))
	if !reuse {
		file, err := os.OpenFile(seg.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return seg, file, err
	}
	file, err := os.OpenFile(filepath.Join(dir, spareName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return seg, nil, err
	}
	if err = seg.markEnd(file, start); err == nil {
		err = os.Rename(file.Name(), seg.path)
	}
	if err != nil {
		return seg, nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return seg, file, nil
}

// listSegments returns the segments in a folder, oldest first, which is the order of their names.
func listSegments(dir string) (segments []segment, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var end int64
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, segmentSuffix) || strings.HasPrefix(name, ".") {
			continue
		}
		seg := segment{path: filepath.Join(dir, name), start: end}
		var version int
		if _, err := fmt.Sscanf(name, segmentName, &seg.number, &seg.marker, &version); err != nil {
			return nil, fmt.Errorf("%s is not named as a spool file is (NUMBER-MARKER.v%d%s): restore its name or move it away", seg.path, spoolVersion, segmentSuffix)
		}
		if version < 1 || version > spoolVersion {
			return nil, fmt.Errorf("%w: %s has version %d, and this release reads 1 to %d", ErrVersion, seg.path, version, spoolVersion)
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		end += info.Size()
		seg.end = end
		segments = append(segments, seg)
	}
	return segments, nil
}
