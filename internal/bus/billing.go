package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const billingBucket = "weir-billing"

func init() {
	buckets = append(buckets, jetstream.KeyValueConfig{
		Bucket: billingBucket, Description: "Weir's closed statements, and what it has sent to Stripe",
	})
}

// MaxBillingValue bounds a value, in bytes, within NATS's default largest message.
const MaxBillingValue = 900 << 10

// ErrRaced says that another process wrote a key first.
var ErrRaced = errors.New("another process wrote first")

// Billing is where billing's decisions are made once. It is safe for concurrent use.
type Billing struct{ kv jetstream.KeyValue }

// Billing opens the bucket. Setup must have run.
func (b *Bus) Billing(ctx context.Context) (Billing, error) {
	kv, err := b.js.KeyValue(ctx, billingBucket)
	if err != nil {
		return Billing{}, fmt.Errorf("open the billing bucket: %w", err)
	}
	return Billing{kv}, nil
}

// Get returns revision 0 for a key that is not there. The answer may be stale, and then a Swap fails.
func (b Billing) Get(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	entry, err := b.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, fmt.Errorf("read the billing bucket: %w", err)
	}
	return entry.Value(), entry.Revision(), nil
}

// Swap stores value if the key is still at revision, and otherwise fails with ErrRaced.
func (b Billing) Swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	next, err := b.kv.Update(ctx, key, value, revision)
	if code := errorCode(err); code == jetstream.JSErrCodeStreamWrongLastSequence || code == codeRacingWrite {
		return 0, ErrRaced
	} else if err != nil {
		return 0, fmt.Errorf("write to the billing bucket: %w", err)
	}
	return next, nil
}

// codeRacingWrite is a cluster's answer while another write to the key is in flight.
const codeRacingWrite jetstream.ErrorCode = 10164
