// Package backup copies a running Weir into one archive, and fills empty servers from one.
package backup

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/ledger"
)

// outsideWait bounds the wait for the ledger to take in the outside events and voids that were accepted.
const outsideWait = 4 * time.Minute

// Write streams an archive of all that Weir had stored when it was called, and some of what came later. After an error
// the archive has no checksum.
func Write(ctx context.Context, out io.Writer, l *ledger.Ledger, b *bus.Bus) (err error) {
	head := Head{Taken: time.Now().UTC()}
	if head.Schema, err = l.SchemaVersion(ctx); err != nil {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, outsideWait)
	defer cancel()
	if err := b.AwaitOutside(wait); err != nil {
		return fmt.Errorf("the ledger has yet to take in some outside events or voids: %w", err)
	}
	w, err := newWriter(out, head)
	if err != nil {
		return err
	}
	if err := b.CopyCounters(ctx, w); err != nil {
		return err
	}
	if err := l.Dump(ctx, w.rows); err != nil {
		return err
	}
	if err := b.CopyRest(ctx, w); err != nil {
		return err
	}
	return w.finish()
}
