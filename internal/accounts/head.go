package accounts

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/internal/bus"
)

// callTimeout bounds one call to NATS. A call made during an election is never answered.
const callTimeout = time.Second

// A head is the end of the bucket, as its leader sees it. A get would not do: a replica may answer it from the past.
type head struct {
	kv       jetstream.KeyValue
	bucket   time.Time
	revision uint64
}

// A headReader keeps at most one question in flight, however many callers ask.
type headReader struct {
	bus    *bus.Bus
	next   atomic.Pointer[headCall] // not yet sent, so its answer is later than anyone who joins it
	wanted chan struct{}
	failed atomic.Bool
}

type headCall struct {
	done chan struct{}
	head head
	err  error
}

func (r *headReader) init(b *bus.Bus) {
	r.bus, r.wanted = b, make(chan struct{}, 1)
	r.next.Store(&headCall{done: make(chan struct{})})
}

// away reports whether a read is unlikely to be answered.
func (r *headReader) away() bool { return r.failed.Load() || !r.bus.Connected() }

func (r *headReader) read(ctx context.Context) (head, error) {
	call := r.next.Load()
	select {
	case r.wanted <- struct{}{}:
	default:
	}
	select {
	case <-call.done:
		return call.head, call.err
	case <-ctx.Done():
		return head{}, ctx.Err()
	}
}

func (r *headReader) run(ctx context.Context) {
	var kv jetstream.KeyValue
	for {
		select {
		case <-r.wanted:
		case <-ctx.Done():
			last := r.next.Load()
			last.err = errors.New("the mirror is closed")
			r.failed.Store(true)
			close(last.done)
			return
		}
		call := r.next.Swap(&headCall{done: make(chan struct{})})
		call.head, call.err = r.ask(ctx, kv)
		kv = call.head.kv
		r.failed.Store(call.err != nil)
		close(call.done)
	}
}

func (r *headReader) ask(ctx context.Context, kv jetstream.KeyValue) (h head, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if kv == nil {
		if kv, err = r.bus.Registry(ctx); err != nil {
			return head{}, err
		}
	}
	status, err := kv.Status(ctx)
	if err != nil {
		return head{}, err
	}
	info := status.(*jetstream.KeyValueBucketStatus).StreamInfo()
	if info.Cluster != nil && info.Cluster.RaftGroup != "" && info.Cluster.Leader == "" {
		return head{}, errors.New("the registry has no leader")
	}
	return head{kv, info.Created, info.State.LastSeq}, nil
}
