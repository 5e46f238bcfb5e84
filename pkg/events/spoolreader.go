package events

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// scanBytes is how much is read at a time in search of the record after a damaged one.
const scanBytes = 64 << 10

// A spoolReader reads a spool's records in order, with memory for one.
type spoolReader struct {
	spool *spool
	// at is the position of the next record. It may be moved back as far as the spool's acked.
	at int64
	// counted is the end of the last damage reported, so that reading it again does not count it again.
	counted int64

	seg  segment
	file *os.File
	buf  []byte
}

// next waits for a record and returns its batch, which is valid until the next call. For a damaged record, or the old
// bytes of a reused file, the batch is nil.
func (r *spoolReader) next(ctx context.Context) (Header, []byte, error) {
	for r.at >= r.spool.end.Load() {
		select {
		case <-r.spool.readable:
		case <-ctx.Done():
			return Header{}, nil, ctx.Err()
		}
	}
	if err := ctx.Err(); err != nil {
		return Header{}, nil, err
	}
	seg := r.spool.segmentAt(r.at)
	if seg.path != r.seg.path {
		r.close()
	}
	r.seg = seg

	from := r.at
	h, batch, err := r.readRecord()
	if err == nil && r.at == from {
		err = r.skipDamage()
	}
	if err != nil {
		r.close()
		r.spool.report("read", err)
		return Header{}, nil, err
	}
	return h, batch, nil
}

func (r *spoolReader) readRecord() (Header, []byte, error) {
	head, err := r.read(r.at, recordHeaderBytes)
	if len(head) >= markerBytes && binary.LittleEndian.Uint64(head) == r.seg.endMark() {
		r.at = r.seg.end
		return Header{}, nil, nil
	}
	if len(head) < recordHeaderBytes || binary.LittleEndian.Uint64(head) != r.seg.marker {
		return Header{}, nil, err
	}
	size := int(min(binary.LittleEndian.Uint32(head[markerBytes:]), MaxBatchBytes+1))
	batch, err := r.read(r.at+recordHeaderBytes, size)
	if len(batch) < size {
		return Header{}, nil, err
	}
	if h, _, damage := verify(batch); damage == nil {
		r.at += int64(recordHeaderBytes + size)
		return h, batch, nil
	}
	return Header{}, nil, nil
}

// skipDamage moves to the next marker, or to the end of the segment.
func (r *spoolReader) skipDamage() error {
	marker := binary.LittleEndian.AppendUint64(nil, r.seg.marker)
	next := r.seg.end
	for from := r.at + 1; from < r.seg.end; from += scanBytes - markerBytes {
		chunk, err := r.read(from, scanBytes)
		if err != nil {
			return err
		}
		if i := bytes.Index(chunk, marker); i >= 0 {
			next = from + int64(i)
			break
		}
	}
	if next > r.counted {
		r.counted = next
		r.spool.corrupt.Add(1)
		r.spool.log.Error().Str("file", r.seg.path).Int64("offset", r.at-r.seg.start).Int64("bytes", next-r.at).
			Msg("skipping a torn or damaged record in the spool: its events are lost")
	}
	r.at = next
	return nil
}

// read returns up to n bytes of the segment. A file that was cut short or deleted gives fewer, and no error: waiting
// would not bring its records back, and would hold up all those behind them.
func (r *spoolReader) read(at int64, n int) (_ []byte, err error) {
	if r.file == nil {
		if r.file, err = os.Open(r.seg.path); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	n = int(min(int64(n), r.seg.end-at))
	r.buf = slices.Grow(r.buf[:0], n)[:n]
	if n, err = r.file.ReadAt(r.buf, at-r.seg.start); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return r.buf[:n], nil
}

func (r *spoolReader) close() {
	if r.file != nil {
		_ = r.file.Close() // Nothing was written through it.
		r.file = nil
	}
}
