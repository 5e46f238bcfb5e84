package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/wire"
)

const (
	reconciledKey     = "reconciler"
	checkpointVersion = 1
)

// SetReconciled records that the reconciler will never again need the log up to and including seq.
func (b *Bus) SetReconciled(ctx context.Context, seq uint64) error {
	kv, err := b.js.KeyValue(ctx, checkpointBucket)
	if err == nil {
		_, err = kv.Put(ctx, reconciledKey, binary.AppendUvarint([]byte{checkpointVersion}, seq))
	}
	if err != nil {
		return fmt.Errorf("store the reconciler's checkpoint: %w", err)
	}
	return nil
}

func (b *Bus) reconciled(ctx context.Context) (uint64, error) {
	kv, err := b.js.KeyValue(ctx, checkpointBucket)
	if err != nil {
		return 0, err
	}
	entry, err := kv.Get(ctx, reconciledKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	r := wire.NewReader(entry.Value())
	if v := r.Byte(); v != checkpointVersion {
		return 0, fmt.Errorf("it has version %d, and this release reads version %d", v, checkpointVersion)
	}
	seq := r.Uvarint()
	return seq, r.Done()
}

// Trim drops the messages that the writers have all acknowledged and that are at or before the reconciler's checkpoint.
func (b *Bus) Trim(ctx context.Context) error {
	reconciled, err := b.reconciled(ctx)
	if err != nil {
		return fmt.Errorf("trim the log: the reconciler's checkpoint: %w", err)
	}
	s, err := b.js.Stream(ctx, LogStream)
	if err != nil {
		return fmt.Errorf("trim the log: %w", err)
	}
	writers, err := s.Consumer(ctx, writersConsumer)
	if err != nil {
		return fmt.Errorf("trim the log: %w", err)
	}
	// The server takes a purge up to sequence 0 for a purge of everything; keep is at least 1.
	keep := min(reconciled, writers.CachedInfo().AckFloor.Stream) + 1
	if keep <= max(s.CachedInfo().State.FirstSeq, 1) {
		return nil
	}
	if err := s.Purge(ctx, jetstream.WithPurgeSequence(keep)); err != nil {
		return fmt.Errorf("trim the log: %w", err)
	}
	return nil
}
