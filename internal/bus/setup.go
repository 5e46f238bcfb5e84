package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	registryBucket   = "weir-registry"
	checkpointBucket = "weir-checkpoints"
)

// streams and buckets are what Setup creates besides the log. It fills in Replicas.
var (
	streams []jetstream.StreamConfig
	buckets = []jetstream.KeyValueConfig{
		{Bucket: registryBucket, Description: "Weir's accounts, keys, policy and hashing secret"},
		{Bucket: checkpointBucket, Description: "How far Weir's readers have read the log"},
	}
)

// Setup creates whichever streams, buckets and consumers are missing, and leaves the rest as they are. Several
// processes may run it at once. It waits out an absent server or leader until ctx ends.
func (b *Bus) Setup(ctx context.Context) error {
	steps := []func(context.Context) error{}
	for _, c := range buckets {
		steps = append(steps, func(ctx context.Context) error { return b.setupBucket(ctx, c) })
	}
	for _, c := range streams {
		steps = append(steps, func(ctx context.Context) error { return b.setupStream(ctx, c) })
	}
	for _, step := range append(steps, b.setupLog, b.setupWriters) {
		if err := retry(ctx, step); err != nil {
			return fmt.Errorf("set up JetStream: %w", err)
		}
	}
	return nil
}

// BoundStreams gives new streams of outside events and webhooks a share of the log's size, past which they refuse
// messages. Setup must have run, since only that learns how much storage the server has.
func (b *Bus) BoundStreams(ctx context.Context) error {
	return cmp.Or(b.bound(ctx, OutsideStream, 4, largestOutside), b.bound(ctx, webhookStream, 8, largestWebhooks))
}

func (b *Bus) bound(ctx context.Context, name string, divisor, largest int64) error {
	err := retry(ctx, func(ctx context.Context) error {
		s, err := b.js.Stream(ctx, name)
		if err != nil || s.CachedInfo().Config.MaxBytes > 0 {
			return err
		}
		log, err := b.js.Stream(ctx, LogStream)
		if err != nil {
			return err
		}
		c := s.CachedInfo().Config
		// A restored stream has the settings of the day of its backup.
		today := streams[slices.IndexFunc(streams, func(c jetstream.StreamConfig) bool { return c.Name == name })]
		c.Subjects, c.Discard = today.Subjects, today.Discard
		// A restore may have brought more, and the server would make that fit by dropping the oldest.
		c.MaxBytes = max(min(log.CachedInfo().Config.MaxBytes/divisor, largest), 2*int64(s.CachedInfo().State.Bytes))
		_, err = b.js.UpdateStream(ctx, c)
		return err
	})
	if err != nil {
		return fmt.Errorf("bound %s: %w", name, err)
	}
	return nil
}

func (b *Bus) setupBucket(ctx context.Context, c jetstream.KeyValueConfig) error {
	if _, err := b.js.KeyValue(ctx, c.Bucket); !errors.Is(err, jetstream.ErrBucketNotFound) {
		return err
	}
	c.Replicas = b.replicas()
	_, err := b.js.CreateKeyValue(ctx, c)
	return err
}

func (b *Bus) setupStream(ctx context.Context, c jetstream.StreamConfig) error {
	if _, err := b.js.Stream(ctx, c.Name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	c.Replicas = b.replicas()
	_, err := b.js.CreateStream(ctx, c)
	return err
}

// replicas is 3 in a cluster and 1 otherwise. Counting the nodes in sight instead would give a cluster that is still
// starting a single copy for good.
func (b *Bus) replicas() int {
	if b.nc.ConnectedClusterName() == "" {
		return 1
	}
	return 3
}

// retry runs call until it succeeds, fails for a lasting reason, or ctx ends.
func retry(ctx context.Context, call func(context.Context) error) error {
	// A call made during an election is never answered, so the first attempts are short.
	for timeout := time.Second; ; timeout = min(2*timeout, 4*stallTimeout) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := call(attempt)
		cancel()
		if err == nil || !passing(err) || !Pause(ctx) {
			return err
		}
	}
}

// JetStream's codes for errors that the client does not name.
const (
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNotAvailable jetstream.ErrorCode = 10008
	codeNoStorage    jetstream.ErrorCode = 10047
	codeAccountFull  jetstream.ErrorCode = 10002
	codeStreamTooBig jetstream.ErrorCode = 10122
	codeOffline      jetstream.ErrorCode = 10118
)

// passing reports whether err comes of an outage, an election or a race with another process's Setup.
func passing(err error) bool {
	for _, e := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrDisconnected,
		jetstream.ErrStreamNameAlreadyInUse, jetstream.ErrBucketExists,
	} {
		if errors.Is(err, e) {
			return true
		}
	}
	code := errorCode(err)
	return code == codeNoPeers || code == codeNotAvailable || code == codeOffline
}

func errorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// Registry returns the bucket of accounts, keys, the policy and the hashing secret. It fails while NATS is away, and
// with jetstream.ErrBucketNotFound until Setup has run.
func (b *Bus) Registry(ctx context.Context) (jetstream.KeyValue, error) {
	kv, err := b.js.KeyValue(ctx, registryBucket)
	if err != nil {
		return nil, fmt.Errorf("open the registry: %w", err)
	}
	return kv, nil
}
