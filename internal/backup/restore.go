package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/charges"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/quota"
	"github.com/weirmeter/weir/internal/stripe"
	"github.com/weirmeter/weir/internal/verify"
)

// Restore fills servers that hold nothing, or only an unfinished restore. Until it has finished, ingest refuses them.
// Each byte read of the archive is also written to progress.
func (a *Archive) Restore(ctx context.Context, l *ledger.Ledger, b *bus.Bus, log zerolog.Logger, progress io.Writer) error {
	if err := l.CheckRestorable(ctx, a.Schema); err != nil {
		return err
	}
	streams, err := b.BeginRestore(ctx)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return l.BeginRestore(ctx, a.Schema) },
		func(ctx context.Context) error { return a.load(ctx, l, streams, progress) },
		streams.Flush,
		l.Migrate,
		func(ctx context.Context) error { return settle(ctx, l, b, log) },
		func(ctx context.Context) error { return stripe.MarkRestored(ctx, b, a.Taken, time.Now()) },
		l.EndRestore,
		streams.End,
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("the restore did not finish, and can be run again: %w", err)
		}
	}
	return nil
}

func (a *Archive) load(ctx context.Context, l *ledger.Ledger, streams bus.Copier, progress io.Writer) error {
	var layout ledger.Layout
	return a.read(progress, func(kind byte, content []byte) (more bool, err error) {
		switch kind {
		case headKind:
		case streamKind:
			err = pass(ctx, content, streams.Stream)
		case messageKind:
			err = pass(ctx, content, streams.Message)
		case layoutKind:
			err = json.Unmarshal(content, &layout)
		case rowsKind:
			err = l.Load(ctx, layout, content)
		default:
			err = fmt.Errorf("the backup has a record of the unknown kind %q", kind)
		}
		return true, err
	})
}

func pass[T any](ctx context.Context, content []byte, to func(context.Context, T) error) error {
	var value T
	if err := json.Unmarshal(content, &value); err != nil {
		return err
	}
	return to(ctx, value)
}

// settle writes the log into the ledger, and brings the counters to the ledger, which was copied later than they were.
// Nothing is in flight, so every difference is real.
func settle(ctx context.Context, l *ledger.Ledger, b *bus.Bus, log zerolog.Logger) error {
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)
	running.Go(func() { fail(ledger.NewWriter(l, b).Run(ctx)) })
	mirror := accounts.NewMirror(b, log)
	defer mirror.Close()

	err := mirror.Sync(ctx)
	if rules := charges.NewBook(mirror).RulesAt(time.Time{}); err == nil && rules != nil {
		err = quota.SkipTurns(ctx, b, rules)
	}
	if err == nil {
		err = b.AwaitLog(ctx)
	}
	if err == nil {
		running.Go(func() { fail(new(fleet.Reconciler).Run(ctx, b, log)) }) // It answers only once it has read the skip.
		_, err = verify.Checker{Ledger: l, Bus: b, Mirror: mirror}.MendCounters(ctx)
	}
	return errors.Join(err, context.Cause(ctx))
}
