package accounts

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/bus"
)

// checkInterval is how often a mirror compares itself with the bucket. A watcher can fall silent for many seconds
// after a restart of NATS or a change of leader, and for good when the bucket is made anew.
const checkInterval = 200 * time.Millisecond

// errRewatch asks for a new watcher. It is routine, and is not logged.
var errRewatch = errors.New("the watcher fell behind")

// A follower keeps a mirror up to date.
type follower struct {
	*Mirror
	next *state // where changes go: the mirror's state, or the one being loaded to replace it
	// patience is how many checks may find the watcher behind and still. It doubles while new watchers bring nothing,
	// so that a slow link gets the time that one large change needs.
	patience int
}

func (m *Mirror) follow(ctx context.Context) {
	f := follower{Mirror: m, patience: 1}
	for reported := ""; ; {
		err := f.watch(ctx)
		if errors.Is(err, errRewatch) {
			continue
		}
		if ctx.Err() == nil && m.bus.Connected() && err.Error() != reported && !errors.Is(err, jetstream.ErrBucketNotFound) {
			reported = err.Error()
			m.log.Warn().Err(err).Msg("cannot follow accounts, keys and the policy; still trying")
		}
		if !bus.Pause(ctx) {
			return
		}
	}
}

// watch runs one watcher until it fails.
func (f *follower) watch(ctx context.Context) error {
	h, current, err := f.readHead(ctx, f.next)
	if err != nil {
		return err
	}
	if !current {
		f.next = newState(h.bucket, f.log)
	} else if f.next.broken != nil {
		return f.next.broken
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(time.Duration(f.patience)*callTimeout, cancel)
	w, err := h.kv.WatchAll(ctx, jetstream.IncludeHistory(), jetstream.ResumeFromRevision(f.next.position.Load().revision+1))
	giveUp.Stop()
	if err != nil {
		f.patience = min(2*f.patience, 16)
		return err
	}
	defer func() {
		go func() { // The client blocks on this channel until it is drained.
			for range w.Updates() {
			}
		}()
	}()

	failed := make(chan error, 1)
	go func(s *state, patience int) { failed <- f.check(ctx, s, patience) }(f.next, f.patience)
	for {
		select {
		case entry, open := <-w.Updates():
			if !open {
				return errors.New("the watcher closed")
			}
			if entry != nil {
				if err := f.next.advance(entry.Key(), entry.Value(), entry.Revision()); err != nil {
					return err
				}
				f.patience = 1
			}
			if s := f.next; !s.loaded && s.secret != nil && s.position.Load().revision >= h.revision {
				f.adopt()
			}
		case err := <-failed:
			f.patience = min(2*f.patience, 16)
			return err
		}
	}
}

// check returns once the watcher that feeds s has stalled or s no longer matches the bucket.
func (m *Mirror) check(ctx context.Context, s *state, patience int) error {
	var due, reached uint64
	for still := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(checkInterval):
		}
		if at := s.position.Load().revision; at != reached || at >= due {
			reached, still = at, 0
		} else if still++; still >= patience {
			return errRewatch
		}
		h, current, err := m.readHead(ctx, s)
		if err == nil && !current {
			return errRewatch
		}
		due = h.revision
	}
}

// adopt makes the state that has finished loading the mirror's own.
func (f *follower) adopt() {
	f.next.loaded = true
	f.next.compilePolicy()
	if old := f.state.Swap(f.next); old != nil {
		old.retire()
		f.log.Warn().Msg("the registry was replaced; accounts, keys and the policy were loaded again")
		return
	}
	close(f.ready)
}

// readHead also reports whether s, which may be nil, is a copy of the bucket as it now is, up to some revision.
func (m *Mirror) readHead(ctx context.Context, s *state) (h head, current bool, err error) {
	var reached uint64
	if s != nil {
		reached = s.position.Load().revision
	}
	h, err = m.heads.read(ctx)
	return h, s != nil && s.bucket.Equal(h.bucket) && reached <= h.revision, err
}
