package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/weirmeter/weir/internal/wire"
)

// Bounds on a batch.
const (
	// MaxBatchBytes is the largest encoded batch, well under the 1 MiB that NATS carries.
	MaxBatchBytes = 896 << 10
	// MaxChargeBytes is the longest Charges.
	MaxChargeBytes = 256 << 10
	// MaxEvents is the most events in a batch, so an index fits 16 bits.
	MaxEvents = 1<<16 - 1
)

const (
	batchMagic   = "WB"
	batchVersion = 2
)

var (
	// ErrCorrupt reports bytes that are not an intact batch.
	ErrCorrupt = errors.New("corrupt batch")
	// ErrVersion reports a batch or spool in a format that this release does not read.
	ErrVersion = errors.New("unknown format version")
)

// A Batch is what an edge did in a few milliseconds.
type Batch struct {
	// Boot identifies one run of an edge. Seq numbers that run's batches from 1, with no gaps.
	Boot, Seq uint64
	Events    []Event
	// Charges is the edge's report to the reconciler. This package does not read it.
	Charges []byte
}

// Encode returns the batch as it is spooled and published. It fails only for a batch past the bounds.
func (b Batch) Encode() ([]byte, error) {
	var r run
	for i := range b.Events {
		r.add(&b.Events[i])
	}
	data := appendBatch(nil, b.Boot, b.Seq, b.Charges, []*run{&r})
	if len(data) > MaxBatchBytes || len(b.Charges) > MaxChargeBytes || len(b.Events) > MaxEvents {
		return nil, fmt.Errorf("a batch of %d events, %d bytes of charges and %d bytes in all is past the limits of %d, %d and %d",
			len(b.Events), len(b.Charges), len(data), MaxEvents, MaxChargeBytes, MaxBatchBytes)
	}
	return data, nil
}

func appendBatch(dst []byte, boot, seq uint64, charges []byte, runs []*run) []byte {
	start, count := len(dst), 0
	for _, r := range runs {
		count += r.count
	}
	dst = append(append(dst, batchMagic...), batchVersion)
	dst = binary.LittleEndian.AppendUint64(dst, boot)
	dst = binary.AppendUvarint(dst, seq)
	dst = binary.AppendUvarint(dst, uint64(count))
	dst = wire.AppendBytes(dst, charges)
	dst = appendChecksum(dst, start)
	start = len(dst)
	for _, r := range runs {
		dst = append(dst, r.buf...)
	}
	return appendChecksum(dst, start)
}

// A Header is the part of a batch that comes before its events.
type Header struct {
	Boot, Seq uint64
	// Count is the number of events.
	Count int
	// Charges shares the memory of the encoded batch.
	Charges []byte
}

// ReadHeader checks and reads the start of an encoded batch. It neither touches the events nor allocates.
func ReadHeader(data []byte) (Header, error) {
	h, _, err := readHeader(data)
	return h, err
}

func readHeader(data []byte) (h Header, rest []byte, err error) {
	r := wire.NewReader(data)
	if r.Byte() != batchMagic[0] || r.Byte() != batchMagic[1] || r.Len() == 0 {
		return Header{}, nil, fmt.Errorf("%w: it does not start like one", ErrCorrupt)
	}
	if v := r.Byte(); v == 0 || v > batchVersion {
		return Header{}, nil, fmt.Errorf("%w: the batch has version %d, and this release reads 1 to %d", ErrVersion, v, batchVersion)
	}
	h = Header{Boot: r.Uint64(), Seq: r.Uvarint(), Count: r.Count(minEventBytes), Charges: r.Bytes()}
	if r.Len() < 2*crc32.Size {
		return Header{}, nil, fmt.Errorf("%w: it ends early", ErrCorrupt)
	}
	if len(data) > MaxBatchBytes || h.Count > MaxEvents || len(h.Charges) > MaxChargeBytes {
		return Header{}, nil, fmt.Errorf("%w: it is larger than the format allows", ErrCorrupt)
	}
	end := r.Offset() + crc32.Size
	if _, ok := cutChecksum(data[:end]); !ok {
		return Header{}, nil, fmt.Errorf("%w: the header does not match its checksum", ErrCorrupt)
	}
	return h, data[end:], nil
}

// verify checks both checksums, and returns the encoded events.
func verify(data []byte) (Header, []byte, error) {
	h, rest, err := readHeader(data)
	if err != nil {
		return Header{}, nil, err
	}
	body, ok := cutChecksum(rest)
	if !ok {
		return Header{}, nil, fmt.Errorf("%w: the events do not match their checksum", ErrCorrupt)
	}
	return h, body, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendChecksum(b []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[from:], castagnoli))
}

func cutChecksum(b []byte) (content []byte, ok bool) {
	n := len(b) - crc32.Size
	return b[:n], crc32.Checksum(b[:n], castagnoli) == binary.LittleEndian.Uint32(b[n:])
}
