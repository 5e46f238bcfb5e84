package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

// schemas/formats.md describes the archive.
const (
	magic   = "WEIRBACKUP"
	version = 1
	// maxRecord is well above a chunk of rows, and above any message.
	maxRecord = 64 << 20
	window    = 8 << 20
)

// The kinds of record.
const (
	headKind    = 'h'
	streamKind  = 's'
	messageKind = 'm'
	layoutKind  = 't'
	rowsKind    = 'r'
)

// A Head is an archive's first record.
type Head struct {
	// Taken is when the backup began. It holds everything that Weir had stored by then.
	Taken  time.Time `json:"taken"`
	Schema int       `json:"schema"`
}

type writer struct {
	out     io.Writer
	sum     hash.Hash
	records *zstd.Encoder
}

func newWriter(out io.Writer, head Head) (w *writer, err error) {
	w = &writer{out: out, sum: sha256.New()}
	summed := io.MultiWriter(out, w.sum)
	if _, err := summed.Write(append([]byte(magic), version)); err != nil {
		return nil, err
	}
	if w.records, err = zstd.NewWriter(summed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window)); err != nil {
		return nil, err
	}
	return w, w.writeJSON(headKind, head)
}

func (w *writer) write(kind byte, content []byte) error {
	if len(content) > maxRecord {
		return fmt.Errorf("a record takes %d bytes, and the limit is %d", len(content), maxRecord)
	}
	_, err := w.records.Write(binary.AppendUvarint([]byte{kind}, uint64(len(content))))
	if err == nil {
		_, err = w.records.Write(content)
	}
	return err
}

func (w *writer) writeJSON(kind byte, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.write(kind, content)
}

func (w *writer) Stream(_ context.Context, c bus.StreamCopy) error { return w.writeJSON(streamKind, c) }

func (w *writer) Message(_ context.Context, m bus.MessageCopy) error {
	return w.writeJSON(messageKind, m)
}

func (w *writer) rows(t ledger.Layout, rows []byte) error {
	if err := w.writeJSON(layoutKind, t); err != nil {
		return err
	}
	return w.write(rowsKind, rows)
}

// finish writes the checksum, without which the archive is refused.
func (w *writer) finish() error {
	if err := w.records.Close(); err != nil {
		return err
	}
	_, err := w.out.Write(w.sum.Sum(nil))
	return err
}

// An Archive is a backup that has been found whole.
type Archive struct {
	Head
	body *io.SectionReader
}

// Size is how many bytes Restore reads.
func (a *Archive) Size() int64 { return a.body.Size() }

var errDamaged = errors.New("it is cut off or damaged: its checksum does not match")

// Open reads all of a backup, to check it. Each byte read is also written to progress.
func Open(file io.ReaderAt, size int64, progress io.Writer) (*Archive, error) {
	start, stated := make([]byte, len(magic)+1), make([]byte, sha256.Size)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	end := size - sha256.Size
	switch {
	case !bytes.HasPrefix(start, []byte(magic)):
		return nil, errors.New("it is not a backup of Weir")
	case end < int64(len(start)):
		return nil, errDamaged
	case start[len(magic)] != version:
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", start[len(magic)], version)
	}
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(sum, progress), io.NewSectionReader(file, 0, end)); err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(stated, end); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Equal(stated, sum.Sum(nil)) {
		return nil, errDamaged
	}
	a := &Archive{body: io.NewSectionReader(file, int64(len(start)), end-int64(len(start)))}
	err := a.read(io.Discard, func(kind byte, content []byte) (more bool, err error) {
		if kind != headKind {
			return false, nil
		}
		return false, json.Unmarshal(content, &a.Head)
	})
	if err == nil && a.Schema < 1 {
		err = errors.New("it does not start with its head")
	}
	return a, err
}

// read calls each with the records in turn. content is valid only during the call.
func (a *Archive) read(progress io.Writer, each func(kind byte, content []byte) (more bool, err error)) error {
	body := io.TeeReader(io.NewSectionReader(a.body, 0, a.body.Size()), progress)
	plain, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer plain.Close()
	var content bytes.Buffer
	for records := bufio.NewReader(plain); ; {
		kind, err := records.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the backup: %w", err)
		}
		size, err := binary.ReadUvarint(records)
		if content.Reset(); err == nil && size > maxRecord {
			err = fmt.Errorf("a record takes %d bytes, and the limit is %d", size, maxRecord)
		} else if err == nil {
			_, err = io.CopyN(&content, records, int64(size))
		}
		if err != nil {
			return fmt.Errorf("read the backup: %w", err)
		}
		if more, err := each(kind, content.Bytes()); err != nil || !more {
			return err
		}
	}
}

// CheckReplaceable fails if something other than a backup or an empty file has that path.
func CheckReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if start, err := io.ReadAll(io.LimitReader(file, int64(len(magic)))); err != nil || len(start) == 0 || string(start) == magic {
			return err
		}
	}
	return fmt.Errorf("%s exists, and is not a backup: name another file", path)
}
