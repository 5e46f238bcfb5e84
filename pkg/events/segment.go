package events

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const (
	spoolVersion = 1
	// A segment's name holds its number, marker and version. With no header, no one damaged byte can cost a whole file.
	segmentName   = "%016x-%016x.v%d" + segmentSuffix
	segmentSuffix = ".spool"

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
}

func createSegment(dir string, number uint64, start int64) (segment, *os.File, error) {
	seg := segment{number: number, marker: rand.Uint64(), start: start, end: start}
	seg.path = filepath.Join(dir, fmt.Sprintf(segmentName, number, seg.marker, spoolVersion))
	file, err := os.OpenFile(seg.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return seg, file, err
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
		if version != spoolVersion {
			return nil, fmt.Errorf("%w: %s has version %d, and this release reads version %d", ErrVersion, seg.path, version, spoolVersion)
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
