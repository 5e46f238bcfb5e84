package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/bus"
)

const (
	// A snapshot is due once replaying what came after the last would be more work than the snapshot, and more than this.
	snapshotBytes = 64 << 20
	// A quiet fleet is snapshotted too, so that the log can be trimmed.
	snapshotEvery = time.Minute
	// entryOverhead is the cost of replaying one message, as bytes.
	entryOverhead = 256
)

// A checkpoint tracks the reconciler's snapshots.
type checkpoint struct {
	at     time.Time
	size   int // of the last snapshot
	behind int // bytes of log and journal since

	// A snapshot is written a part at a time, between grants.
	parts         [][]byte
	first, logSeq uint64
}

func (s *session) append(ctx context.Context, e *bus.Entry) error {
	e.Epoch = s.epoch
	s.buf = s.codec.AppendEntry(s.buf[:0], e)
	s.checkpoint.behind += len(s.buf) + entryOverhead
	return s.journal.Append(ctx, s.buf)
}

// restore loads the last whole snapshot and the leases journalled since it began.
func (s *session) restore(ctx context.Context) error {
	var whole, partial, changes []*bus.Entry
	var covered int // the changes from before the partial snapshot
	err := s.journal.Read(ctx, func(data []byte) error {
		e, err := s.codec.ReadEntry(data)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", errUnreadable, err)
		case !e.Part:
			changes = append(changes, e)
			s.checkpoint.behind += len(data) + entryOverhead
		case e.First:
			partial, covered = []*bus.Entry{e}, len(changes)
		default:
			partial = append(partial, e)
		}
		if e.Last {
			whole, changes, s.logSeq = partial, changes[covered:], e.LogSeq
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range append(whole, changes...) {
		s.state.Restore(s.clock.Now(), &e.State)
	}
	return nil
}

func (c *checkpoint) due() bool {
	return c.behind > max(snapshotBytes, 4*c.size) || c.behind > 0 && time.Since(c.at) > snapshotEvery
}

// beginSnapshot encodes the counters as of this place in the log, and writes the first part. A million take longer than
// a request waits for a lease, so it goes on serving reports: what it grants meanwhile follows that part in the journal.
func (s *session) beginSnapshot(ctx context.Context, reports <-chan arrival) error {
	c := &s.checkpoint
	*c = checkpoint{at: time.Now(), first: s.journal.Seq() + 1, logSeq: s.logSeq}
	encode := func(e bus.Entry) []byte {
		e.Epoch, e.Part, e.First = s.epoch, true, c.size == 0
		part := s.codec.AppendEntry(nil, &e)
		c.size += len(part)
		return part
	}
	for state := range s.state.Snapshot() {
		var err error
		if part := encode(bus.Entry{State: *state}); c.size == len(part) {
			err = s.journal.Append(ctx, part)
		} else {
			c.parts = append(c.parts, part)
			err = s.grant(ctx, reports)
		}
		if err != nil {
			return err
		}
	}
	c.parts = append(c.parts, encode(bus.Entry{Last: true, LogSeq: s.logSeq}))
	return nil
}

// continueSnapshot writes one part. After the last, it lets go of what the snapshot replaces.
func (s *session) continueSnapshot(ctx context.Context) error {
	c := &s.checkpoint
	if err := s.journal.Append(ctx, c.parts[0]); err != nil {
		return err
	}
	if c.parts = c.parts[1:]; len(c.parts) > 0 {
		return nil
	}
	c.parts = nil
	first, logSeq := c.first, c.logSeq
	s.background.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		// Whatever fails here is done by the next snapshot.
		err := s.bus.SetReconciled(ctx, logSeq)
		if err == nil {
			err = s.journal.DropBefore(ctx, first)
		}
		if err != nil && s.bus.Connected() {
			s.log.Warn().Err(err).Msg("cannot release the log behind the reconciler's snapshot")
		}
	})
	return nil
}
